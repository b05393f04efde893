#include "mindspore/layers.h"

#include "job/operator.h"
#include "runtime/error.h"
#include "runtime/tensor.h"

#include <string.h>
#include <xxhash.h>

constexpr int MOST_ENTRIES = 1024;
constexpr int64_t MOST_BYTES = 2048 * MIB;

typedef struct entry {
    XXH128_hash_t key;
    mycel_conv3d_layer *layer; /* NULL if the key has come only once. */
    size_t bytes;
} entry;

/* Most recently used first. */
static entry entries[MOST_ENTRIES];

/* By content, since MindSpore moves tensors and changes them in place. */
static XXH128_hash_t key_of(const job *job, const char *request, const void *weight,
                            const void *bias)
{
    const mycel_tensor *tensor = tensor_for(job, ROLE_WEIGHT);
    const XXH128_hash_t parts[] = {
        XXH3_128bits_withSeed(request, strlen(request), tensor->dtype),
        XXH3_128bits(tensor->shape.dims, sizeof tensor->shape.dims),
        XXH3_128bits(weight, myc_tensor_bytes(tensor)),
        XXH3_128bits(bias ? bias : "", myc_tensor_bytes(tensor_for(job, ROLE_BIAS))),
    };
    return XXH3_128bits(parts, sizeof parts);
}

static void drop_layers_past(int64_t most_bytes)
{
    int64_t total = 0;
    for (entry *held = entries + 1; held < entries + MOST_ENTRIES; held++) {
        total += (int64_t)held->bytes;
        if (total > most_bytes - (int64_t)entries->bytes) {
            mycel_conv3d_layer_destroy(held->layer);
            *held = (entry){};
        }
    }
}

mycel_status layer_for(const job *job, const char *request, const void *weight, const void *bias,
                       mycel_conv3d_layer **layer)
{
    const XXH128_hash_t key = key_of(job, request, weight, bias);
    int slot = 0;
    while (slot < MOST_ENTRIES - 1 && !XXH128_isEqual(entries[slot].key, key))
        slot++;
    const entry found = entries[slot];
    const bool is_known = XXH128_isEqual(found.key, key);
    memmove(entries + 1, entries, (size_t)slot * sizeof found);
    entries[0] = is_known ? found : (entry){key};
    if (!is_known)
        mycel_conv3d_layer_destroy(found.layer);

    if (is_known && !found.layer)
        TRY(mycel_conv3d_layer_create(job->context, &job->spec.conv, tensor_for(job, ROLE_WEIGHT),
                                      tensor_for(job, ROLE_BIAS), &entries->layer));
    if (is_known) {
        /* Each size of input may need another packed form. */
        const mycel_status status = mycel_conv3d_layer_prepare(
            entries->layer, job->spec.pass, tensor_for(job, ROLE_INPUT), nullptr);
        entries->bytes = mycel_conv3d_layer_bytes(entries->layer);
        drop_layers_past(
            min64(MOST_BYTES, (int64_t)mycel_context_device(job->context)->memory_bytes / 4));
        TRY(status);
    }
    *layer = entries->layer;
    return MYCEL_OK;
}
