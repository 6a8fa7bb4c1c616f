/* The settings that decide whether the arithmetic runs at the processor's full speed. */
#ifndef MLP_CPU_H
#define MLP_CPU_H

enum { CACHE_LINE = 64 };

/*
 * Compiles a static function's loops once for each instruction set; the loader picks the widest.
 * With -ffp-contract=off all versions give the same bits, so replicas on unlike processors stay
 * identical. ThreadSanitizer is not ready yet when the loader picks.
 */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORISED
#endif

/* Call this first: it may start the program again with `argv`. */
void cpu_prepare(char **argv);

/* Such as "OpenBLAS Haswell, 1 thread". Static storage. */
const char *cpu_describe(void);

#endif
