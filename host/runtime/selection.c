#include "runtime/selection.h"

#include "runtime/error.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool parse_settings(const char *text, int64_t settings[MAX_SETTINGS])
{
    for (int i = 0; *text; i++) {
        char *end = nullptr;
        const long long value = strtoll(text + 1, &end, 10);
        if (i == MAX_SETTINGS || end == text + 1 || (*end && *end != ',') || value < 0 ||
            value > INT32_MAX)
            return false;
        settings[i] = value;
        text = end;
    }
    return true;
}

mycel_status myc_choice_parse(const operation *operation, const char *text, choice *choice)
{
    *choice = (struct choice){};
    if (!text)
        return MYCEL_OK;

    const size_t length = strcspn(text, ":");
    const algorithm *named = nullptr;
    for (const algorithm *const *row = operation->algorithms; *row; row++)
        if (strlen((*row)->name) == length && strncasecmp((*row)->name, text, length) == 0)
            named = *row;
    if (!named) {
        char names[256] = "";
        for (const algorithm *const *row = operation->algorithms; *row; row++)
            APPEND(names, "%s%s", *names ? ", " : "", (*row)->name);
        return REFUSE("algorithm is \"%s\"; it must be one of: %s", text, names);
    }
    if (!parse_settings(text + length, choice->settings))
        return REFUSE("algorithm is \"%s\"; its settings must be at most %d whole numbers, with "
                      "commas between",
                      text, MAX_SETTINGS);
    choice->algorithm = named;
    return MYCEL_OK;
}

const char *myc_algorithm_name(const operation *operation, int index)
{
    for (int i = 0; operation->algorithms[i]; i++)
        if (i == index)
            return operation->algorithms[i]->name;
    return nullptr;
}

joined myc_settings_text(const recipe *recipe)
{
    int count = 0;
    while (count < MAX_SETTINGS && recipe->settings[count] != 0)
        count++;
    return myc_join(recipe->settings, count, ",");
}

static const char *ask(const algorithm *algorithm, const void *problem, const device_facts *device,
                       const choice *choice, recipe *recipe)
{
    const problem_header *header = problem;
    *recipe = (struct recipe){.device = *device,
                              .wide_index = header->wide_index || device->prefers_wide_index};
    if (recipe->wide_index && !device->has_int64)
        return "the problem needs 64-bit indices, and the device has no 64-bit integers";
    memcpy(recipe->settings, choice->settings, sizeof recipe->settings);

    const char *refusal = algorithm->plan(problem, device, recipe);
    if (refusal)
        return refusal;
    if (myc_scratch_total(recipe) > device->scratch_limit)
        return "it needs more scratch memory than the context's limit";
    const int64_t copies = recipe->packs_into_scratch ? 1 : phase_runs(recipe, header);
    recipe->held_bytes = capped_product(round_up(recipe->packed_bytes, REGION_ALIGNMENT), copies);
    if (recipe->held_bytes > device->max_buffer_bytes)
        return "its packed weights do not fit one buffer of the device";
    if (!recipe->wide_index && max64(myc_scratch_total(recipe), recipe->held_bytes) > INT32_MAX)
        return "its intermediates are past the reach of 32-bit indices";
    return nullptr;
}

static bool ranks_before(const candidate *a, const candidate *b)
{
    return !a->refusal && (b->refusal || a->recipe.cost < b->recipe.cost);
}

int myc_rank_algorithms(const operation *operation, const void *problem, const device_facts *device,
                        const choice *choice, candidate *ranked)
{
    int count = 0;
    for (const algorithm *const *row = operation->algorithms; *row; row++) {
        if (choice->algorithm && choice->algorithm != *row)
            continue;
        candidate next = {.algorithm = *row};
        next.refusal = ask(*row, problem, device, choice, &next.recipe);
        int place = count++;
        for (; place > 0 && ranks_before(&next, &ranked[place - 1]); place--)
            ranked[place] = ranked[place - 1];
        ranked[place] = next;
    }
    return count;
}

mycel_status myc_choose_for_one_run(const operation *operation, const void *problem,
                                    const device_facts *device, candidate *ranked, choice *chosen)
{
    const double compile_cycles = 2e9;
    *chosen = (choice){};
    if (!operation->make_typical || !device->is_cpu)
        return MYCEL_OK;
    void *typical = malloc(operation->problem_size);
    if (!typical)
        return OUT_OF_MEMORY();
    memcpy(typical, problem, operation->problem_size);
    operation->make_typical(typical);
    (void)myc_rank_algorithms(operation, typical, device, chosen, ranked);
    free(typical);
    if (ranked->refusal)
        return MYCEL_OK;

    choice usual = {ranked->algorithm};
    for (int i = 0; i < usual.algorithm->compiled_settings; i++)
        usual.settings[i] = ranked->recipe.settings[i];
    (void)myc_rank_algorithms(operation, problem, device, chosen, ranked);
    const double least = ranked->recipe.cost;
    (void)myc_rank_algorithms(operation, problem, device, &usual, ranked);
    if (!ranked->refusal && ranked->recipe.cost < least + compile_cycles)
        *chosen = usual;
    return MYCEL_OK;
}
