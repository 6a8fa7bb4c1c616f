#include "libcoll/reduce/reduce.h"

#include "libcoll/base/signature.h"
#include "libcoll/base/util.h"
#include "libcoll/reduce/float_mode.h"
#include "libcoll/reduce/kernel.h"

#include <string.h>

enum {
    WIDE_FROM = 16,    /* fewer elements do not fill a wide vector, nor repay waking its unit */
    TILES_BYTES = 8192 /* the partial sums of reduce_many stay in the first-level cache */
};

#ifdef __x86_64__
#include <cpuid.h>

static const kernels_t *const levels[] = {&portable_kernels, &avx2_kernels, &avx512_kernels};

static bool has_f16c(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

simd_level_t reduce_level(simd_level_t cap)
{
    if (cap == SIMD_PORTABLE || !__builtin_cpu_supports("avx2") || !has_f16c())
        return SIMD_PORTABLE;
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return avx512 ? cap : SIMD_AVX2;
}

static void fence(void)
{
    _mm_sfence();
}
#else
static const kernels_t *const levels[] = {&portable_kernels};

simd_level_t reduce_level(simd_level_t cap)
{
    (void)cap;
    return SIMD_PORTABLE;
}

/* The portable kernels use only ordinary stores. */
static void fence(void)
{
}
#endif

static inline void run_pass(const reducer_t *reducer, pass_t pass)
{
    static const action_t actions[] = {
        [COLL_SUM] = ACT_ADD, [COLL_AVG] = ACT_ADD, [COLL_PROD] = ACT_MULTIPLY,
        [COLL_MIN] = ACT_MIN, [COLL_MAX] = ACT_MAX, [COLL_BAND] = ACT_AND,
        [COLL_BOR] = ACT_OR,  [COLL_BXOR] = ACT_XOR};
    pass.divisor = reducer->op == COLL_AVG && (pass.flags & REDUCE_FINISH) ? reducer->ranks : 1;
    const kernels_t *kernels = levels[pass.count < WIDE_FROM ? SIMD_PORTABLE : reducer->level];
    kernels->reduce[reducer->dtype][pass.b ? actions[reducer->op] : ACT_CONVERT](&pass);
}

void reduce_pair(const reducer_t *reducer, void *out, void *copy, const void *a, const void *b,
                 size_t count, unsigned flags)
{
    uint64_t mode = float_mode_enter();
    run_pass(reducer, (pass_t){out, flags & REDUCE_FINISH ? copy : NULL, a, b, count, flags, 1});
    float_mode_leave(mode);
    if (flags & REDUCE_STREAM)
        fence();
}

/* A range of the elements of reduce_many. Its tree has 2^k leaves, of which `pairs` are sums. */
typedef struct {
    const reducer_t *reducer;
    const void *const *sources;
    int pairs;
    size_t first, count;
    size_t tile_bytes;
} tree_t;

static const char *source_at(const tree_t *tree, int index)
{
    return (const char *)tree->sources[index] + tree->first * dtype_bytes(tree->reducer->dtype);
}

/*
 * Returns the last pass of the subtree over `leaves` leaves from `leaf` on, without its outputs,
 * having run the passes below it into the tiles from `tile` on. A lone source has no `b`.
 */
static pass_t subtree(const tree_t *tree, int leaf, int leaves, char *tile)
{
    pass_t pass = {.count = tree->count};
    if (leaves == 1) {
        bool paired = leaf < tree->pairs;
        pass.a = source_at(tree, paired ? 2 * leaf : leaf + tree->pairs);
        pass.b = paired ? source_at(tree, 2 * leaf + 1) : NULL;
        return pass;
    }
    for (int side = 0; side < 2; side++) {
        pass_t below = subtree(tree, leaf + side * leaves / 2, leaves / 2, tile);
        const char **operand = side ? &pass.b : &pass.a;
        *operand = below.b ? tile : below.a;
        if (below.b) {
            below.out = tile;
            run_pass(tree->reducer, below);
            pass.flags |= side ? REDUCE_B_PARTIAL : REDUCE_A_PARTIAL;
            tile += tree->tile_bytes;
        }
    }
    return pass;
}

static void reduce_by_tiles(const reducer_t *reducer, void *const *outs, int out_count,
                            const void *const *sources, int n, size_t count, unsigned flags)
{
    _Alignas(CACHE_LINE) char tiles[TILES_BYTES];
    int depth = 31 - __builtin_clz(n);
    /* One tile for each level of the tree and its leaves, and the first for the result. */
    tree_t tree = {reducer, sources, n - (1 << depth),
                   .tile_bytes = (size_t)TILES_BYTES / (depth + 2) / CACHE_LINE * CACHE_LINE};
    size_t partial = dtype_partial_bytes(reducer->dtype);
    size_t width = flags & REDUCE_FINISH ? dtype_bytes(reducer->dtype) : partial;
    size_t full = tree.tile_bytes / partial / (CACHE_LINE / width) * (CACHE_LINE / width);
    /* After a short first tile, the others start on a cache line of the first output. */
    size_t limit = full - (uintptr_t)outs[0] % CACHE_LINE / width;
    for (; tree.first < count; tree.first += tree.count, limit = full) {
        tree.count = min_size(limit, count - tree.first);
        size_t offset = tree.first * width;
        pass_t root = subtree(&tree, 0, 1 << depth, tiles + tree.tile_bytes);
        root.flags |= flags | (flags & REDUCE_STREAM && out_count == 2 ? KERNEL_STREAM_COPY : 0);
        root.out = (char *)outs[0] + offset;
        if (out_count > 1)
            root.copy = out_count == 2 ? (char *)outs[1] + offset : tiles;
        run_pass(reducer, root);
        for (int i = 1; out_count > 2 && i < out_count; i++) {
            char *out = (char *)outs[i] + offset;
            if (flags & REDUCE_STREAM)
                levels[reducer->level]->stream_copy(out, tiles, tree.count * width);
            else
                memcpy(out, tiles, tree.count * width);
        }
    }
}

void reduce_many(const reducer_t *reducer, void *const *outs, int out_count,
                 const void *const *sources, int n, size_t count, unsigned flags)
{
    uint64_t mode = float_mode_enter();
    if (n <= 2 && out_count <= 2)
        run_pass(reducer, (pass_t){outs[0], out_count == 2 ? outs[1] : NULL, sources[0],
                                   n == 2 ? sources[1] : NULL, count,
                                   flags | (flags & REDUCE_STREAM ? KERNEL_STREAM_COPY : 0), 1});
    else
        reduce_by_tiles(reducer, outs, out_count, sources, n, count, flags);
    float_mode_leave(mode);
    if (flags & REDUCE_STREAM)
        fence();
}

void reduce_stream_copy(simd_level_t level, void *out, const void *source, size_t bytes)
{
    if (bytes == 0)
        return;
    levels[level]->stream_copy(out, source, bytes);
    fence();
}

void reduce_cold_copy(simd_level_t level, void *out, const void *source, size_t bytes)
{
    if (bytes)
        levels[level]->cold_copy(out, source, bytes);
}
