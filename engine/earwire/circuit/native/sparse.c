/* Products with a masked matrix, stored as compressed rows. Twin: DenseMatrix in matrices.py. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef float vec __attribute__((vector_size(32), aligned(4), may_alias));
typedef int32_t ivec __attribute__((vector_size(32)));
enum { LANES = 8, VECS = 4, TILE = LANES * VECS };

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (ivec){__VA_ARGS__})
#endif

/* Up to 64 mask bytes as bits, so that a run of zeros costs one branch. */
static inline uint64_t bits_of(const uint8_t *mask, int64_t n) {
    uint64_t bits = 0;
    if (n < 64) {
        for (int i = 0; i < n; i++) bits |= (uint64_t)mask[i] << i;
        return bits;
    }
    for (int i = 0; i < 8; i++) {
        uint64_t word;
        memcpy(&word, mask + 8 * i, 8);
        bits |= (word * 0x0102040810204080ULL >> 56) << 8 * i;
    }
    return bits;
}

void count_rows(const uint8_t *mask, int64_t rows, int64_t columns, int32_t *starts) {
#pragma omp parallel for
    for (int64_t r = 0; r < rows; r++) {
        int32_t count = 0;
        for (int64_t c = 0; c < columns; c++) count += mask[r * columns + c];
        starts[r + 1] = count;
    }
    starts[0] = 0;
    for (int64_t r = 0; r < rows; r++) starts[r + 1] += starts[r];
}

void fill_rows(const uint8_t *mask, const float *matrix, int64_t rows, int64_t columns,
               const int32_t *starts, int32_t *index, float *value) {
#pragma omp parallel for
    for (int64_t r = 0; r < rows; r++) {
        int32_t at = starts[r];
        for (int64_t c = 0; c < columns; c += 64)
            for (uint64_t bits = bits_of(mask + r * columns + c, columns - c); bits; bits &= bits - 1)
                index[at++] = c + __builtin_ctzll(bits);
        for (at = starts[r]; at < starts[r + 1]; at++) value[at] = matrix[r * columns + index[at]];
    }
}

void transpose_rows(int64_t rows, int64_t columns, const int32_t *starts, const int32_t *index,
                    const float *value, int32_t *t_starts, int32_t *t_index, float *t_value) {
    memset(t_starts, 0, (columns + 1) * sizeof *t_starts);
    for (int32_t at = 0; at < starts[rows]; at++) t_starts[index[at]]++;
    for (int64_t c = 0; c < columns; c++) t_starts[c + 1] += t_starts[c];
    for (int64_t r = rows - 1; r >= 0; r--)
        for (int32_t at = starts[r]; at < starts[r + 1]; at++) {
            int32_t to = --t_starts[index[at]];
            t_index[to] = r;
            t_value[to] = value[at];
        }
}

static inline void transpose_8x8(const float *from, int64_t from_step, float *to, int64_t to_step) {
    vec a[8], b[8];
    for (int i = 0; i < 8; i++) a[i] = *(const vec *)(from + i * from_step);
    for (int i = 0; i < 8; i += 2) {
        b[i] = SHUFFLE(a[i], a[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
        b[i + 1] = SHUFFLE(a[i], a[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    for (int i = 0; i < 8; i += 4)
        for (int j = 0; j < 2; j++) {
            a[i + 2 * j] = SHUFFLE(b[i + j], b[i + j + 2], 0, 1, 8, 9, 4, 5, 12, 13);
            a[i + 2 * j + 1] = SHUFFLE(b[i + j], b[i + j + 2], 2, 3, 10, 11, 6, 7, 14, 15);
        }
    for (int i = 0; i < 4; i++) {
        *(vec *)(to + i * to_step) = SHUFFLE(a[i], a[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        *(vec *)(to + (i + 4) * to_step) = SHUFFLE(a[i], a[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
}

static inline void transpose(const float *from, int64_t from_step, float *to, int64_t to_step,
                             int64_t rows, int64_t columns) {
    for (int64_t r = 0; r < rows; r += 8)
        for (int64_t c = 0; c < columns; c += 8)
            if (r + 8 <= rows && c + 8 <= columns)
                transpose_8x8(from + r * from_step + c, from_step, to + c * to_step + r, to_step);
            else
                for (int64_t i = r; i < r + 8 && i < rows; i++)
                    for (int64_t j = c; j < c + 8 && j < columns; j++)
                        to[j * to_step + i] = from[i * from_step + j];
}

/* y = x M' + bias. Frames are turned sideways, a tile at a time, so that each live weight
   multiplies whole vectors of frames. Each of `groups` inputs has its own `rows` rows of M. */
void sparse_product(const float *inputs, int64_t groups, int64_t frames, int64_t rows,
                    int64_t columns, const int32_t *all_starts, const int32_t *index,
                    const float *value, const float *biases, float *outputs) {
    int64_t tiles = (frames + TILE - 1) / TILE;
#pragma omp parallel
    {
        enum { BAND = 64 };
        float *tile = aligned_alloc(64, columns * TILE * sizeof *tile), band[BAND * TILE];
#pragma omp for schedule(dynamic)
        for (int64_t job = 0; job < groups * tiles; job++) {
            int64_t group = job / tiles, f = job % tiles * TILE;
            const float *x = inputs + group * frames * columns;
            const float *bias = biases ? biases + group * rows : NULL;
            const int32_t *starts = all_starts + group * rows;
            float *y = outputs + group * frames * rows;
            int64_t n = frames - f < TILE ? frames - f : TILE;
            if (n < TILE) memset(tile, 0, columns * TILE * sizeof *tile);
            transpose(x + f * columns, columns, tile, TILE, n, columns);
            for (int64_t first = 0; first < rows; first += BAND) {
                int64_t height = rows - first < BAND ? rows - first : BAND;
                for (int64_t r = first; r < first + height; r++) {
                    vec sum[VECS];
                    for (int v = 0; v < VECS; v++) sum[v] = (vec){0} + (bias ? bias[r] : 0.0f);
                    for (int32_t at = starts[r]; at < starts[r + 1]; at++) {
                        const vec *column = (const vec *)(tile + index[at] * TILE);
                        for (int v = 0; v < VECS; v++) sum[v] += value[at] * column[v];
                    }
                    for (int v = 0; v < VECS; v++) ((vec *)band)[(r - first) * VECS + v] = sum[v];
                }
                transpose(band, TILE, y + f * rows + first, rows, height, n);
            }
        }
        free(tile);
    }
}
