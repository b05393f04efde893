#include "runtime/disk_cache.h"

#include "runtime/sizes.h"
#include "runtime/system.h"
#include "runtime/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FILE_PREFIX "mycel-kernel-"
constexpr int64_t FOLDER_LIMIT = 256 * MIB;

/* A file is the binary and then its checksum. Seeded with the key, the checksum also catches a
 * file under the wrong name. */
static XXH64_hash_t checksum(XXH128_hash_t key, const unsigned char *binary, size_t size)
{
    return XXH3_64bits_withSeed(binary, size, key.low64);
}

static void entry_path(const char *folder, XXH128_hash_t key, char path[PATH_CAPACITY])
{
    path[0] = '\0';
    myc_append(path, PATH_CAPACITY, "%s/" FILE_PREFIX "%016" PRIx64 "%016" PRIx64, folder,
               key.high64, key.low64);
}

unsigned char *myc_disk_cache_load(const char *folder, XXH128_hash_t key, size_t *size)
{
    if (!*folder)
        return nullptr;
    char path[PATH_CAPACITY];
    entry_path(folder, key, path);
    unsigned char *entry = myc_read_private_file(path, FOLDER_LIMIT, size);
    if (entry && *size > sizeof(XXH64_hash_t)) {
        *size -= sizeof(XXH64_hash_t);
        const XXH64_hash_t expected = checksum(key, entry, *size);
        if (memcmp(entry + *size, &expected, sizeof expected) == 0)
            return entry;
    }
    free(entry);
    return nullptr;
}

void myc_disk_cache_store(const char *folder, XXH128_hash_t key, const unsigned char *binary,
                          size_t size)
{
    const XXH64_hash_t sum = checksum(key, binary, size);
    unsigned char *entry = malloc(size + sizeof sum);
    if (!entry)
        return;
    memcpy(entry, binary, size);
    memcpy(entry + size, &sum, sizeof sum);

    char path[PATH_CAPACITY];
    entry_path(folder, key, path);
    if (myc_replace_file(path, entry, size + sizeof sum))
        myc_trim_folder(folder, FILE_PREFIX, FOLDER_LIMIT);
    free(entry);
}
