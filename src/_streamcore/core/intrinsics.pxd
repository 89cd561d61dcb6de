from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport getenv


cdef extern from "_streamcore/core/intrinsics.h" nogil:
    # Return types that carry a function attribute. To vectorise a loop, write it once as an
    # inline function, call it from one `avx2_void` and one `baseline_void` function, and
    # choose between them with `use_avx2()` at import.
    ctypedef void avx2_void "SC_AVX2 void"
    ctypedef void baseline_void "SC_FLATTEN void"
    # Keeps a rare path out of the flattened loop that calls it.
    ctypedef void outlined_void "SC_NOINLINE void"

    const uint64_t LAST_BYTES "sc_last_bytes"[9]

    void prefetch "sc_prefetch"(const void* address)
    void prefetch_to_write "sc_prefetch_to_write"(const void* address)
    bint likely "sc_likely"(bint condition)
    bint unlikely "sc_unlikely"(bint condition)
    int trailing_zeros "sc_trailing_zeros"(uint64_t word)
    uint64_t match_bytes "sc_match_bytes"(const char* text, char a, char b, char c, uint8_t floor)
    uint64_t folded_product "sc_folded_product"(uint64_t a, uint64_t b)
    bint cpu_has_avx2 "sc_cpu_has_avx2"()


cdef inline bint use_avx2() noexcept nogil:
    return cpu_has_avx2() and getenv("STREAMCORE_NO_AVX2") == NULL
