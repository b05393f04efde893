#include "runtime/family.h"

#include "runtime/sizes.h"
#include "runtime/text.h"

constexpr int64_t GIGA = 1 << 30;

/* No row has been measured on its family yet: they follow the vendors' guides. */
const device_family myc_families[] = {
    /* name, marks, local memory, launch work, Winograd channels, thin channels, implicit group */
    {"adreno", {"adreno", "qualcomm"}, false, GIGA / 2, 32, 4, 64},
    {"mali", {"mali", "immortalis"}, false, GIGA / 2, 32, 4, 64},
    {"nvidia", {"nvidia"}, true, 16 * GIGA, 32, 4, 256},
    {"amd", {"advanced micro", "amd", "radeon"}, true, 8 * GIGA, 32, 4, 256},
    {"intel", {"intel"}, true, 2 * GIGA, 32, 4, 256},
    {"other", {""}, true, GIGA / 2, 32, 4, 64},
    {nullptr},
};

static bool is_marked(const mycel_device_info *device, const char *mark)
{
    return mark && (!*mark || myc_contains(device->vendor, mark) ||
                    myc_contains(device->name, mark) || myc_contains(device->version, mark));
}

const device_family *myc_family_of(const mycel_device_info *device)
{
    for (const device_family *family = myc_families;; family++)
        for (int i = 0; i < COUNT_OF(family->marks); i++)
            if (is_marked(device, family->marks[i]))
                return family;
}
