#include "conv3d/weight_slices.h"

#include <string.h>

constexpr int MOST_SLICE_VECTORS = 64;

static void consider(const slicing_search *search, const int64_t settings[SETTING_COUNT],
                     recipe *best)
{
    const conv3d_problem *problem = &search->lattice->problem;
    const device_facts *device = &best->device;
    const slicing_price price = search->price(search->lattice, device, settings);
    const int64_t workspace = capped_product(price.workspace, vector_bytes(device));
    const int64_t parts = settings[PARTS] > 1 ? settings[PARTS] : 0;
    const double join =
        (double)(conv3d_weights(problem) * parts) * 1.5 / (double)device->compute_units;
    const double cost = price.cycles + (parts ? join + LAUNCH_CYCLES : 0);
    if (workspace + parts_bytes(problem, parts) > myc_scratch_budget(device) || cost >= best->cost)
        return;
    memcpy(best->settings, settings, SETTING_COUNT * sizeof *settings);
    best->scratch_bytes[PART_WORKSPACE] = workspace;
    best->cost = cost;
}

void myc_search_slicings(const slicing_search *search, recipe *best)
{
    const device_facts *device = &best->device;
    const int64_t *pins = search->pins;
    const int64_t panels =
        myc_register_tile(search->lattice->problem.out_channels, device, MOST_TILE_ROWS).panels;
    const int64_t vectors = ceil_div(search->channels, device->vector_width);
    const int64_t threads = min64(device->compute_units, search->pieces);
    FOR_EACH_PART (parts, threads, threads, min64(pins[PARTS], search->pieces))
        FOR_EACH_PART (filters, panels, MOST_SLICE_VECTORS / 2, pins[FILTER_SLICES] != 0)
            FOR_EACH_PART (channels, vectors, MOST_SLICE_VECTORS, pins[CHANNEL_SLICES] != 0) {
                const int64_t settings[] = {
                    search->tile[DEPTH],
                    search->tile[HEIGHT],
                    search->tile[WIDTH],
                    pins[BLOCK] ? min64(pins[BLOCK], MOST_BLOCK) : search->block,
                    parts,
                    pins[FILTER_SLICES] ? min64(pins[FILTER_SLICES], panels)
                                        : ceil_div(panels, filters),
                    pins[CHANNEL_SLICES] ? min64(pins[CHANNEL_SLICES], vectors)
                                         : ceil_div(vectors, channels)};
                consider(search, settings, best);
            }
}
