#include "cli/npy.h"

#include "runtime/error.h"
#include "runtime/tensor.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC "\x93NUMPY"

constexpr int MAGIC_LENGTH = 6;
constexpr int MOST_HEADER = 1 << 16;
constexpr int HEADER_ALIGNMENT = 64;
constexpr int CHUNK = 1 << 20;

typedef struct npy_header {
    char kind; /* f, i, u or b. */
    int size;
    bool is_big_endian, is_fortran;
    mycel_shape shape;
} npy_header;

static const bool host_is_big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;

/* What follows 'key': in the header's Python dictionary. */
static const char *value_of(const char *dictionary, const char *key)
{
    const char *found = strstr(dictionary, key);
    if (!found)
        return "";
    found += strlen(key);
    return found + strspn(found, "'\": ");
}

static mycel_status parse_type(const char *descr, npy_header *header)
{
    const int length = (int)min64((int64_t)strcspn(descr, "'\""), 16);
    if (*descr == '[')
        return REFUSE("it holds records; it must hold plain numbers");
    if (length >= 2 && descr[1] == 'O')
        return REFUSE("it holds pickled Python objects; it must hold plain numbers");
    if (length == 3 && strchr("<>|=", descr[0])) {
        header->is_big_endian = descr[0] == '>' || (descr[0] == '=' && host_is_big_endian);
        header->kind = descr[1];
        header->size = descr[2] - '0';
        if (strchr("fiub", descr[1]) && strchr(descr[1] == 'f' ? "248" : "1248", descr[2]))
            return MYCEL_OK;
    }
    for (int i = 0; i < length; i++)
        if (!isprint((unsigned char)descr[i]))
            return REFUSE("its header is damaged");
    return REFUSE("its dtype is '%.*s'; it must be a float of up to 64 bits, or an integer", length,
                  descr);
}

static mycel_status parse_shape(const char *text, mycel_shape *shape)
{
    if (*text++ != '(')
        return REFUSE("its header is damaged: it has no shape");
    for (shape->rank = 0; *(text += strspn(text, " ,L")) != ')'; shape->rank++) {
        if (!isdigit((unsigned char)*text))
            return REFUSE("its header is damaged: the shape is not whole numbers");
        if (shape->rank == MYCEL_MAX_RANK)
            return REFUSE("its rank is above %d, the most that any operator takes", MYCEL_MAX_RANK);
        char *end = nullptr;
        shape->dims[shape->rank] = strtoll(text, &end, 10);
        text = end;
    }
    return myc_check_shape("it", shape, MYCEL_MAX_RANK);
}

static mycel_status read_header(FILE *file, npy_header *header)
{
    unsigned char start[MAGIC_LENGTH + 2] = {};
    const size_t got = fread(start, 1, sizeof start, file);
    if (got == 0)
        return REFUSE("%s", ferror(file) ? "it cannot be read as a file" : "it is empty");
    if (memcmp(start, "PK", 2) == 0)
        return REFUSE("it is a zip archive, such as .npz; save one array with numpy.save");
    if (start[0] == 0x80)
        return REFUSE("it is a pickle; save the array with numpy.save");
    if (memcmp(start, MAGIC, (size_t)min64((int64_t)got, MAGIC_LENGTH)) != 0)
        return REFUSE("it is not a .npy file");
    const int version = start[MAGIC_LENGTH];
    if (got == sizeof start && (version < 1 || version > 3))
        return REFUSE("its format is version %d; it must be 1, 2 or 3", version);

    unsigned char count[4] = {};
    char dictionary[MOST_HEADER + 1] = "";
    const bool has_count = got == sizeof start && fread(count, version == 1 ? 2 : 4, 1, file) == 1;
    const size_t length =
        count[0] | (size_t)count[1] << 8 | (size_t)count[2] << 16 | (size_t)count[3] << 24;
    if (length > MOST_HEADER)
        return REFUSE("its header claims %zu bytes; the limit is %d", length, MOST_HEADER);
    if (!has_count || fread(dictionary, 1, length, file) != length)
        return REFUSE("it is cut short, within its header");

    const char *order = value_of(dictionary, "fortran_order");
    header->is_fortran = strncmp(order, "True", 4) == 0;
    if (!header->is_fortran && strncmp(order, "False", 5) != 0)
        return REFUSE("its header is damaged: it gives no order");
    TRY(parse_type(value_of(dictionary, "descr"), header));
    return parse_shape(value_of(dictionary, "shape"), &header->shape);
}

static mycel_status refuse_short(int64_t needed, int64_t found)
{
    return REFUSE("it is cut short: its shape needs %" PRId64 " bytes, and it has %" PRId64, needed,
                  found);
}

/* Before any data is read. A pipe has no size, and shows it only as it ends. */
static mycel_status check_size(FILE *file, const npy_header *header, const mycel_context *context)
{
    const int64_t bytes = mycel_shape_count(&header->shape) * header->size;
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size - ftello(file) < bytes)
        return refuse_short(bytes, status.st_size - ftello(file));
    return context ? myc_check_fits(context, "even in float16, it", MYCEL_FLOAT16, &header->shape)
                   : MYCEL_OK;
}

/* Memory grows with what the file really holds, not with what its header claims. The caller frees
 * *data, after a failure too. */
static mycel_status read_data(FILE *file, int64_t bytes, unsigned char **data)
{
    int64_t got = 0;
    do {
        const int64_t capacity = min64(bytes, got * 4 + CHUNK);
        unsigned char *grown = realloc(*data, (size_t)capacity + 1);
        if (!grown)
            return OUT_OF_MEMORY();
        *data = grown;
        got += (int64_t)fread(grown + got, 1, (size_t)(capacity - got), file);
        if (got < capacity)
            return refuse_short(bytes, got);
    } while (got < bytes);
    return MYCEL_OK;
}

static uint64_t bits_of(const npy_header *header, const unsigned char *element)
{
    const bool is_negative =
        header->kind == 'i' && element[header->is_big_endian ? 0 : header->size - 1] & 0x80;
    uint64_t bits = is_negative ? UINT64_MAX : 0;
    for (int i = 0; i < header->size; i++)
        bits = bits << 8 | element[header->is_big_endian ? i : header->size - 1 - i];
    return bits;
}

static float float_of(const npy_header *header, uint64_t bits)
{
    if (header->kind != 'f')
        return header->kind == 'i' ? (float)(int64_t)bits : (float)bits;
    double wide = 0;
    memcpy(&wide, &bits, sizeof wide);
    float value = (float)wide;
    if (header->size == 4)
        memcpy(&value, &(uint32_t){(uint32_t)bits}, sizeof value);
    if (header->size == 2)
        (void)mycel_decode_floats(MYCEL_FLOAT16, &(uint16_t){(uint16_t)bits}, 1, &value);
    return value;
}

/* Where the element that is `index`th in the file goes, in row-major order. */
static int64_t row_major(const npy_header *header, int64_t index)
{
    int64_t place = 0;
    for (int axis = 0; axis < header->shape.rank; axis++) {
        place = place * header->shape.dims[axis] + index % header->shape.dims[axis];
        index /= header->shape.dims[axis];
    }
    return place;
}

/* Takes *data over if it needs no converting. */
static mycel_status convert(const npy_header *header, unsigned char **data, host_array *array)
{
    if (header->kind == 'f' && header->size == 4 && !header->is_fortran &&
        header->is_big_endian == host_is_big_endian) {
        array->values = (float *)*data;
        *data = nullptr;
        return MYCEL_OK;
    }
    const int64_t count = mycel_shape_count(&header->shape);
    array->values = calloc((size_t)count + 1, sizeof *array->values);
    if (!array->values)
        return OUT_OF_MEMORY();
    for (int64_t i = 0; i < count; i++) {
        const uint64_t bits = bits_of(header, *data + i * header->size);
        const int64_t place = header->is_fortran ? row_major(header, i) : i;
        array->values[place] = float_of(header, bits);
    }
    return MYCEL_OK;
}

mycel_status npy_read(FILE *file, const mycel_context *context, host_array *array,
                      char converted_from[16])
{
    npy_header header = {};
    *array = (host_array){};
    TRY(read_header(file, &header));
    TRY(check_size(file, &header, context));
    array->shape = header.shape;
    converted_from[0] = '\0';
    if (header.kind == 'f' && header.size == 2)
        array->dtype = MYCEL_FLOAT16;
    else if (header.kind == 'b')
        myc_append(converted_from, 16, "bool");
    else if (header.kind != 'f' || header.size != 4)
        myc_append(converted_from, 16, "%s%d",
                   header.kind == 'f'   ? "float"
                   : header.kind == 'i' ? "int"
                                        : "uint",
                   8 * header.size);

    unsigned char *data = nullptr;
    mycel_status status = read_data(file, mycel_shape_count(&header.shape) * header.size, &data);
    if (status == MYCEL_OK)
        status = convert(&header, &data, array);
    free(data);
    return status;
}

static void write_values(FILE *file, const host_array *array, size_t size)
{
    const size_t count = (size_t)mycel_shape_count(&array->shape);
    if (array->dtype != MYCEL_FLOAT16) {
        (void)fwrite(array->values, size, count, file);
        return;
    }
    uint16_t elements[4096];
    for (size_t done = 0; done < count; done += COUNT_OF(elements)) {
        const size_t part = (size_t)min64((int64_t)(count - done), COUNT_OF(elements));
        (void)mycel_encode_floats(MYCEL_FLOAT16, array->values + done, part, elements);
        (void)fwrite(elements, size, part, file);
    }
}

void npy_write(FILE *file, const host_array *array)
{
    constexpr int PREFIX = MAGIC_LENGTH + 4;
    const size_t size =
        mycel_dtype_size(array->dtype == MYCEL_BFLOAT16 ? MYCEL_FLOAT32 : array->dtype);
    char dictionary[256] = "";
    APPEND(dictionary, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%s%s), }",
           host_is_big_endian ? '>' : '<', array->dtype == MYCEL_INT64 ? 'i' : 'f', size,
           myc_join(array->shape.dims, array->shape.rank, ", ").text,
           array->shape.rank == 1 ? "," : "");
    const int length =
        (int)round_up(PREFIX + (int64_t)strlen(dictionary) + 1, HEADER_ALIGNMENT) - PREFIX;
    (void)fprintf(file, MAGIC "%c%c%c%c%-*s\n", 1, 0, length, 0, length - 1, dictionary);
    write_values(file, array, size);
}

mycel_status npy_load(const char *path, const mycel_context *context, host_array *array,
                      char converted_from[16])
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return REFUSE("%s: it cannot be read: %s", path, strerror(errno));
    const mycel_status status = npy_read(file, context, array, converted_from);
    (void)fclose(file);
    return status == MYCEL_OK ? status : FAIL(status, "%s: %s", path, mycel_last_error());
}
