/* What an operator's algorithms are made of.
 *
 * An algorithm is pure functions of a checked problem and a device's facts. `plan` writes a recipe,
 * and `pack` and `run` describe launches to a launcher. Only the runtime calls OpenCL and CLBlast.
 */
#ifndef MYCEL_RUNTIME_ALGORITHM_H
#define MYCEL_RUNTIME_ALGORITHM_H

#include "runtime/device.h"
#include "runtime/sizes.h"

#include <mycel/operator.h>

constexpr int MAX_SETTINGS = 10;
constexpr int MAX_PROGRAMS = 4;
constexpr int MAX_KERNELS = 6;
constexpr int MAX_REGIONS = 6;

/* One build of an embedded file. */
typedef struct program_spec {
    const char *file; /* Relative to cl/. */
    char options[1024];
} program_spec;

typedef struct kernel_spec {
    int program;
    const char *name;
    int64_t group_size; /* Work-items in a work-group. */
    int64_t item_work; /* The most multiply-adds of one work-item, by which launches are bounded. */
} kernel_spec;

/* What a load from global memory counts as, and a kernel's item_work unless it says otherwise. */
constexpr int LOAD_WORK = 16;
constexpr int SMALL_ITEM_WORK = 4 * LOAD_WORK;

/* From here up, a cost says that the algorithm was made for another kind of device. */
constexpr double FOREIGN_COST = 1e30;

typedef struct recipe {
    /* The algorithm's free choices, all positive. Those that are set on entry to `plan` are pinned,
     * and the algorithm declines if it cannot follow them. */
    int64_t settings[MAX_SETTINGS];
    double cost; /* Estimated time. The cheapest recipe runs, and the earlier one on a tie. */

    /* Set by the runtime. */
    device_facts device;
    bool wide_index; /* The kernels' index_t has 64 bits. */

    program_spec programs[MAX_PROGRAMS];
    kernel_spec kernels[MAX_KERNELS];

    int64_t scratch_bytes[MAX_REGIONS];
    int64_t packed_bytes;
    bool packs_into_scratch; /* Each call packs anew, in place of a layer's keeping the result. */
    bool joins_phases;       /* It runs once, whatever the header's phases. */
    int64_t held_bytes;      /* Set by the runtime: the packed weights of all phases. */
} recipe;

/* Regions and phases' weights can be sub-buffers, and no device asks for a coarser alignment. */
constexpr int REGION_ALIGNMENT = 4096;

typedef struct launcher launcher;

/* `problem` and `operands` are the operator's own structs. */
typedef void enqueue_fn(launcher *launcher, const void *problem, const recipe *recipe,
                        const void *operands);

typedef struct algorithm {
    const char *name;
    /* Returns NULL, or static text that says why it declines. */
    const char *(*plan)(const void *problem, const device_facts *device, recipe *recipe);
    enqueue_fn *pack; /* NULL if there is nothing to pack. */
    enqueue_fn *run;
    int compiled_settings; /* On a CPU, how many of its first settings make another program. */
} algorithm;

/* The first member of every problem. Problems are compared as bytes, so all their members are
 * int64_t, which leaves no padding. */
typedef struct problem_header {
    int64_t dtype;
    int64_t channels_last;
    int64_t wide_index; /* Some offset or coordinate does not fit 32 bits. */
    int64_t is_empty;   /* The batch is, so there is nothing to plan. */
    int64_t pass;
    int64_t has_residual, activation, slope_bits;
    int64_t
        phases; /* If above 1, the recipe runs so many times, each with its own packed weights. */
} problem_header;

typedef struct operation {
    size_t problem_size;
    const algorithm *const *algorithms; /* Ends with NULL. */
    void (*describe)(const void *problem, char *text, size_t capacity);
    /* Gives the problem a typical batch and image size, for a single run. May be NULL. */
    void (*make_typical)(void *problem);
} operation;

/* Makes `file` the recipe's next program, with the header's defines, and returns it. */
program_spec *myc_add_program(recipe *recipe, const char *file, const problem_header *header);

void myc_define(program_spec *program, const char *name, int64_t value);

/* Defines NAME_D, NAME_H and NAME_W. */
void myc_define_axes(program_spec *program, const char *name, const int64_t values[3]);

void myc_set_kernel(recipe *recipe, int slot, const program_spec *program, const char *name,
                    int64_t group_size);

/* How many times the recipe runs in one call. */
static inline int64_t phase_runs(const recipe *recipe, const problem_header *header)
{
    return recipe->joins_phases ? 1 : max64(header->phases, 1);
}

/* Where a region starts in scratch memory. Region MAX_REGIONS holds weights packed for one call. */
int64_t myc_region_offset(const recipe *recipe, int region);
int64_t myc_region_bytes(const recipe *recipe, int region);
int64_t myc_scratch_total(const recipe *recipe);

/* The part of the scratch limit that is left once the regions are aligned. */
int64_t myc_scratch_budget(const device_facts *device);

/* Whether a search may try `value` for a setting. */
static inline bool setting_allows(int64_t pinned, int64_t value)
{
    return pinned == 0 || pinned == value;
}

/* Tries sizes that cut `total` into even parts, from at most `most` down to 1, each about two
 * thirds of the last; or only `pinned`, if it is set. */
#define FOR_EACH_PART(size, total, most, pinned)                                                   \
    for (int64_t size = (pinned) ? (pinned) : even_part(total, most); (size) > 0;                  \
         (size) = (pinned) || (size) == 1 ? 0 : even_part(total, (size) * 2 / 3))

static inline int64_t vector_bytes(const device_facts *device)
{
    return device->vector_width * (int64_t)sizeof(float);
}

/* How many of a CPU's threads are worth waking for a pass over so many elements. */
static inline int64_t threads_for(int64_t elements, const device_facts *device)
{
    return clamp64(elements >> 14, 1, device->compute_units);
}

constexpr int LINE_BYTES = 64; /* Of a CPU's caches, as in cl/common/vector.cl. */
/* Vectors that keep one core's prefetching out of another's lines. */
constexpr int WORKSPACE_GAP = 128;

static inline int64_t line_elements(const problem_header *header)
{
    return LINE_BYTES / (int64_t)mycel_dtype_size((mycel_dtype)header->dtype);
}

/* Whether so many elements would have left a CPU's caches before anything reads them again. */
bool myc_outgrows_cache(int64_t elements, const problem_header *header, const device_facts *device);

/* The work-group size for kernels whose work-items do not cooperate. */
static inline int64_t plain_group_size(const device_facts *device)
{
    return min64(device->max_work_group, 64);
}

#endif
