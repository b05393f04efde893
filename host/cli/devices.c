/* mycel devices */
#include "cli/commands.h"
#include "cli/json.h"
#include "runtime/error.h"
#include "runtime/sizes.h"

constexpr int MOST_DEVICES = 64;

static mycel_status print_as_json(const mycel_device_info *devices, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++) {
        json_t *entry = device_json(&devices[i]);
        (void)json_object_set_new(entry, "index", json_integer(i));
        (void)json_object_set_new(entry, "default", json_boolean(devices[i].is_default));
        (void)json_array_append_new(list, entry);
    }
    return print_json(json_pack("{si so}", "schema", 1, "devices", list));
}

static mycel_status run(const command *command, int argc, char **argv)
{
    arguments parsed;
    static mycel_device_info devices[MOST_DEVICES];
    int count = 0;
    TRY(parse_arguments(command, argc, argv, 0, &parsed));
    TRY(mycel_device_list(devices, MOST_DEVICES, &count));
    count = (int)min64(count, MOST_DEVICES);
    if (option_value(&parsed, "json"))
        return print_as_json(devices, count);

    for (int i = 0; i < count; i++) {
        const mycel_device_info *device = &devices[i];
        printf("%d  %s%s\n   %s, %d compute units, %.1f GiB; %s, driver %s\n", i, device->name,
               device->is_default ? " (default)" : "", device_type_name(device->type),
               device->compute_units, (double)device->memory_bytes / 0x1p30, device->platform,
               device->driver);
    }
    return MYCEL_OK;
}

static const spec_option options[] = {{"json", FOR_ALL, nullptr, "print JSON"}, {nullptr}};

const command devices_command = {
    .name = "devices",
    .usage = "[--json]",
    .summary = "List the OpenCL devices.",
    .example = "mycel devices --json",
    .options = options,
    .run = run,
};
