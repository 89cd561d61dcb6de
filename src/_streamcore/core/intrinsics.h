/* The few operations that Cython cannot spell. Each has a portable form. */
#ifndef STREAMCORE_INTRINSICS_H
#define STREAMCORE_INTRINSICS_H

#include <stdint.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "streamcore reads text eight bytes at a time and needs a little-endian machine"
#endif

#if defined(__GNUC__)
/* The empty statement is a side effect. Without one, GCC drops a function that only prefetches. */
#define sc_prefetch(address) ({ __builtin_prefetch(address); __asm__ volatile(""); })
#define sc_prefetch_to_write(address) ({ __builtin_prefetch(address, 1); __asm__ volatile(""); })
#define sc_likely(condition) __builtin_expect(!!(condition), 1)
#define sc_unlikely(condition) __builtin_expect(!!(condition), 0)
#define sc_trailing_zeros(word) __builtin_ctzll(word)
/* The two halves of the 128-bit product, xored. */
static inline uint64_t sc_folded_product(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
#define SC_FLATTEN __attribute__((flatten))
#define SC_NOINLINE __attribute__((noinline))
#else
#include <intrin.h>
#if defined(_M_X64)
#define sc_prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define sc_prefetch(address) ((void)0)
#endif
#define sc_prefetch_to_write(address) sc_prefetch(address)
#define sc_likely(condition) (condition)
#define sc_unlikely(condition) (condition)
static __inline int sc_trailing_zeros(uint64_t word) {
    unsigned long position;
    _BitScanForward64(&position, word);
    return (int)position;
}
#define sc_folded_product(a, b) (((a) * (b)) ^ __umulh(a, b))
#define SC_FLATTEN
#define SC_NOINLINE __declspec(noinline)
#endif

#if defined(__GNUC__) && defined(__x86_64__)
#define SC_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt,prfchw"), flatten))
#define sc_cpu_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
#else
#define SC_AVX2 SC_FLATTEN
#define sc_cpu_has_avx2() 0
#endif

/* Masks of a word's last n bytes. A load is cheaper than a variable shift, and is defined at 0. */
static const uint64_t sc_last_bytes[9] = {
    0, ~0ULL << 56, ~0ULL << 48, ~0ULL << 40, ~0ULL << 32, ~0ULL << 24, ~0ULL << 16, ~0ULL << 8, ~0ULL,
};

/* Bit i of the result tells whether text[i], as an unsigned byte, is one of three given bytes or
 * is below `floor`. Reads 64 bytes. */
#if defined(__SSE2__) || defined(_M_X64)
#include <emmintrin.h>
static inline uint64_t sc_match_bytes(const char *text, char a, char b, char c, uint8_t floor) {
    uint64_t mask = 0;
    for (int i = 0; i < 64; i += 16) {
        __m128i block = _mm_loadu_si128((const __m128i *)(text + i));
        __m128i hits = _mm_or_si128(_mm_cmpeq_epi8(block, _mm_set1_epi8(a)),
                                    _mm_cmpeq_epi8(block, _mm_set1_epi8(b)));
        hits = _mm_or_si128(hits, _mm_cmpeq_epi8(block, _mm_set1_epi8(c)));
        if (floor) {
            __m128i capped = _mm_min_epu8(block, _mm_set1_epi8((char)(floor - 1)));
            hits = _mm_or_si128(hits, _mm_cmpeq_epi8(block, capped));
        }
        mask |= (uint64_t)_mm_movemask_epi8(hits) << i;
    }
    return mask;
}
#elif defined(__aarch64__)
#include <arm_neon.h>
static inline uint64_t sc_match_bytes(const char *text, char a, char b, char c, uint8_t floor) {
    /* NEON has no movemask: each hit keeps its own bit, and pairwise sums pack eight to a byte. */
    const uint8x16_t own_bit = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201ULL));
    uint8x16_t bits[4];
    for (int i = 0; i < 4; i++) {
        uint8x16_t block = vld1q_u8((const uint8_t *)text + 16 * i);
        uint8x16_t hits = vorrq_u8(vceqq_u8(block, vdupq_n_u8((uint8_t)a)),
                                   vceqq_u8(block, vdupq_n_u8((uint8_t)b)));
        hits = vorrq_u8(hits, vceqq_u8(block, vdupq_n_u8((uint8_t)c)));
        if (floor) {
            hits = vorrq_u8(hits, vcltq_u8(block, vdupq_n_u8(floor)));
        }
        bits[i] = vandq_u8(hits, own_bit);
    }
    uint8x16_t fours = vpaddq_u8(vpaddq_u8(bits[0], bits[1]), vpaddq_u8(bits[2], bits[3]));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)), 0);
}
#else
static inline uint64_t sc_match_bytes(const char *text, char a, char b, char c, uint8_t floor) {
    uint64_t mask = 0;
    for (int i = 0; i < 64; i++) {
        char byte = text[i];
        mask |= (uint64_t)(byte == a || byte == b || byte == c || (uint8_t)byte < floor) << i;
    }
    return mask;
}
#endif

#endif
