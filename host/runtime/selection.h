/* Ranking an operator's algorithms for a problem. It needs no device, only a device's facts. */
#ifndef MYCEL_RUNTIME_SELECTION_H
#define MYCEL_RUNTIME_SELECTION_H

#include "runtime/algorithm.h"
#include "runtime/text.h"

constexpr int MAX_ALGORITHMS = 12;

/* A forced algorithm and its pinned settings. Zero leaves the choice to the library. */
typedef struct choice {
    const algorithm *algorithm;
    int64_t settings[MAX_SETTINGS];
} choice;

/* `text` is NULL, "name" or "name:1,2,3". */
mycel_status myc_choice_parse(const operation *operation, const char *text, choice *choice);

const char *myc_algorithm_name(const operation *operation, int index);

joined myc_settings_text(const recipe *recipe);

typedef struct candidate {
    const algorithm *algorithm;
    const char *refusal; /* NULL if it takes the problem. */
    recipe recipe;
} candidate;

/* Plans every algorithm that `choice` allows, each into an element of `ranked`. Those that accept
 * come first, cheapest first. Returns how many were asked. */
int myc_rank_algorithms(const operation *operation, const void *problem, const device_facts *device,
                        const choice *choice, candidate *ranked);

/* What the problem would run at a typical size, so that all sizes share their programs; or no
 * choice, if that would cost more than compiling does. It uses `ranked` as room to work in. */
mycel_status myc_choose_for_one_run(const operation *operation, const void *problem,
                                    const device_facts *device, candidate *ranked, choice *chosen);

#endif
