/* The guard's verdict on each of winograd.cl's tiles. */
#include "conv3d/winograd_block.cl"
#include "conv3d/winograd_cells.cl"

#include "conv3d/window_magnitudes.cl"

/* Every window of a tile holds one of its anchors, so they bound the windows from below. Only taps
 * that are real in every fold and phase count. */
#define SURE_D (TILE_D > 1 ? FEWEST_D / HOP_D : 1)
#define SURE_H (TILE_H > 1 ? FEWEST_H / HOP_H : 1)
#define SURE_W (TILE_W > 1 ? FEWEST_W / HOP_W : 1)
#define ANCHORS_D CEIL_DIV(TILE_D, SURE_D)
#define ANCHORS_H CEIL_DIV(TILE_H, SURE_H)
#define ANCHORS_W CEIL_DIV(TILE_W, SURE_W)
#define ANCHORS (ANCHORS_D * ANCHORS_H * ANCHORS_W)

/* Along one axis, a cell that `sure` neighbouring windows share: not padding, if that can be. */
INLINE int anchor_cell(int anchor, int sure, int outputs, int first_input, int spacing)
{
    const int last = MAX(outputs - 1, 0);
    const int first_window = MIN(anchor * sure, last);
    const int last_window = MIN(first_window + sure - 1, last);
    const int first_real = CEIL_DIV(MAX(-first_input, 0), spacing);
    return MIN(MAX(first_real, last_window), first_window + sure - 1);
}

/* What the guard gathers about a tile, over all its channels. */
typedef struct {
    intv largest;
    intv anchors[ANCHORS];
} magnitudes;

INLINE void measure_anchors(const box *run, int tile, const cell_reader *cells, magnitudes *seen)
{
    const int width = MIN(run->size.x - tile * TILE_W, TILE_W);
    const int left = run->input.x + tile * TILE_W * SPACING_W;
    intv *anchor = seen->anchors;
    for (int i = 0; i < ANCHORS_D; i++)
        for (int j = 0; j < ANCHORS_H; j++)
            for (int k = 0; k < ANCHORS_W; k++, anchor++) {
                const int z = anchor_cell(i, SURE_D, run->size.z, run->input.z, SPACING_D);
                const int y = anchor_cell(j, SURE_H, run->size.y, run->input.y, SPACING_H);
                const int x = anchor_cell(k, SURE_W, width, left, SPACING_W);
                if (!has_line(cells, z, tile * TILE_W + x))
                    continue;
                const intv magnitude = magnitude_of(read_cell(cells, z, y, tile * TILE_W + x));
                *anchor = MAX(*anchor, magnitude);
            }
}

/* A first look, at which a tile is trusted, spoiled, or in doubt. */
INLINE int judge_tile(const magnitudes *seen)
{
    const int threshold = threshold_for(largest_lane(seen->largest));

    for (int i = 0; i < ANCHORS; i++)
        if (largest_lane(seen->anchors[i]) < threshold)
            return threshold;
    return threshold == TILE_SPOILED ? TILE_SPOILED : TILE_TRUSTED;
}

INLINE bool is_in_doubt(int threshold)
{
    return threshold != TILE_TRUSTED && threshold != TILE_SPOILED;
}

/* The most tiles whose rows of cells fit one vector. */
#define EXAMINED_TILES MAX(((VEC - KERNEL_W) / HOP_W + 1) / TILE_W, 1)

/* A close look at neighbouring tiles in doubt, from the block's `first` on, while their input is
 * still in cache. Where all that the guard rejects is blank, no repair need follow. Returns how
 * many tiles' worth of outputs do need it. */
OUTLINE float examine_tiles(const __global element_t *input, const geometry *shape,
                            const block *work, const box *outputs, int first, int count)
{
    __global int *magnitudes = (__global int *)work->patch;
    const int3 cells = cells_under(outputs->size);
    if (volume_of(outputs->size) > 0)
        measure_windows(input, shape, outputs, work->group, magnitudes);
    float lost = 0.0f;
    for (int t = 0; t < count; t++) {
        const int threshold = work->thresholds[first + t];
        const int width = MIN(outputs->size.x - t * TILE_W, TILE_W);
        blanks found = {true};
        int repairs = 0;
#pragma unroll 1
        for (int z = 0; z < outputs->size.z; z++)
#pragma unroll 1
            for (int y = 0; y < outputs->size.y; y++)
#pragma unroll 1
                for (int x = 0; x < width; x++) {
                    const int3 start = (int3)(t * TILE_W + x, y, z) * AXES(HOP);
                    const int largest = magnitudes[position_of(start, cells)];
                    found.rows[z * TILE_H + y] |= (largest == 0) << x;
                    repairs += largest != 0 && is_rejected(largest, threshold);
                }
        work->blanks[first + t] = found;
        const bool is_spoiled = repairs > 0 && RESIDUAL && work->writes_once;
        work->thresholds[first + t] = is_spoiled    ? TILE_SPOILED
                                      : repairs > 0 ? threshold
                                                    : TILE_TRUSTED;
        lost +=
            is_spoiled ? 1.0f : (float)repairs / MAX(outputs->size.z * outputs->size.y * width, 1);
    }
    return lost;
}

/* Returns how many tiles' worth of outputs are left to the repair. */
INLINE float judge_run(const __global element_t *input, const geometry *shape, const block *work,
                       const box *run, int first, int tiles, const magnitudes seen[RUN])
{
    float lost = 0.0f;
    __global int *thresholds = work->thresholds + first;
    for (int t = 0; t < tiles; t++) {
        thresholds[t] = judge_tile(&seen[t]);
        work->blanks[first + t].has_any = false;
        lost += thresholds[t] == TILE_SPOILED;
    }
    for (int t = 0, count; t < tiles; t += MAX(count, 1)) {
        for (count = 0;
             count < MIN(EXAMINED_TILES, tiles - t) && is_in_doubt(thresholds[t + count]);)
            count++;
        box outputs = *run;
        outputs.input.x += t * TILE_W * SPACING_W;
        outputs.size.x = MAX(MIN(run->size.x - t * TILE_W, count * TILE_W), 0);
        if (count > 0)
            lost += examine_tiles(input, shape, work, &outputs, first + t, count);
    }
    return lost;
}
