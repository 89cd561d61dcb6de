/* The few operations that Cython cannot spell. Each has a portable form. */
#ifndef STREAMCORE_INTRINSICS_H
#define STREAMCORE_INTRINSICS_H

#include <stdint.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "streamcore reads text eight bytes at a time and needs a little-endian machine"
#endif

#if defined(__GNUC__)
#define sc_prefetch(address) __builtin_prefetch(address)
#define sc_prefetch_to_write(address) __builtin_prefetch(address, 1)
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
#define sc_prefetch(address) ((void)0)
#define sc_prefetch_to_write(address) ((void)0)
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
