#include "server/runtime/outline.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "optimizer/base/dtype.h"

/* Three messages for each level of subgraphs, and more levels than any runtime reads. */
#define DEPTH_MAX 200

#define ENTRY_KEY 1
#define ENTRY_VALUE 2
#define TENSOR_DATA_TYPE 2
#define TENSOR_TYPE_ELEMENT 1

enum message {
    IN_OTHER,
    IN_MODEL,
    IN_TRAINING,
    IN_FUNCTION,
    IN_GRAPH,
    IN_NODE,
    IN_ATTRIBUTE,
    IN_SPARSE,
    IN_TENSOR,
    IN_ENTRY,
    IN_VALUE_INFO,
    IN_TYPE,
    IN_TENSOR_TYPE,
    MESSAGE_COUNT
};

/* By message and field number, the message that the field holds. */
static const unsigned char inner[MESSAGE_COUNT][26] = {
    [IN_MODEL] = {[7] = IN_GRAPH, [20] = IN_TRAINING, [25] = IN_FUNCTION},
    [IN_TRAINING] = {[1] = IN_GRAPH, [2] = IN_GRAPH},
    [IN_FUNCTION] = {[7] = IN_NODE, [11] = IN_ATTRIBUTE},
    [IN_GRAPH] = {[1] = IN_NODE,
                  [5] = IN_TENSOR,
                  [11] = IN_VALUE_INFO,
                  [12] = IN_VALUE_INFO,
                  [15] = IN_SPARSE},
    [IN_NODE] = {[5] = IN_ATTRIBUTE},
    [IN_ATTRIBUTE] = {[5] = IN_TENSOR,
                      [6] = IN_GRAPH,
                      [10] = IN_TENSOR,
                      [11] = IN_GRAPH,
                      [22] = IN_SPARSE,
                      [23] = IN_SPARSE},
    [IN_SPARSE] = {[1] = IN_TENSOR, [2] = IN_TENSOR},
    [IN_TENSOR] = {[13] = IN_ENTRY},
    [IN_VALUE_INFO] = {[2] = IN_TYPE},
    [IN_TYPE] = {[1] = IN_TENSOR_TYPE},
};

enum encoding { AS_VARINT = 0, AS_FIXED64 = 1, AS_BYTES = 2, AS_FIXED32 = 5 };

struct bytes {
    const unsigned char *at;
    size_t size;
};

struct item {
    uint32_t number;
    unsigned encoding;
    uint64_t value; /* Of a varint. */
    struct bytes body;
};

static bool take_varint(struct bytes *rest, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && rest->size; shift += 7) {
        unsigned char byte = *rest->at++;
        rest->size--;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool take_item(struct bytes *rest, struct item *item)
{
    uint64_t tag;
    if (!take_varint(rest, &tag) || tag > UINT32_MAX)
        return false;
    *item = (struct item){.number = (uint32_t)(tag >> 3), .encoding = tag & 7};
    if (item->encoding == AS_VARINT)
        return take_varint(rest, &item->value);
    uint64_t size = item->encoding == AS_FIXED64 ? 8 : 4;
    bool has_size = item->encoding == AS_BYTES
                        ? take_varint(rest, &size)
                        : item->encoding == AS_FIXED64 || item->encoding == AS_FIXED32;
    if (!has_size || size > rest->size)
        return false;
    item->body = (struct bytes){rest->at, size};
    *rest = (struct bytes){rest->at + size, rest->size - size};
    return true;
}

static enum status malformed(struct error *err)
{
    return error_set(err, STATUS_INVALID_MODEL, "the file is not a well-formed ONNX model");
}

static enum status read_entry(struct bytes rest, const struct outline *outline, struct error *err)
{
    struct bytes key = {rest.at, 0};
    struct bytes value = key;
    for (struct item item; rest.size;) {
        if (!take_item(&rest, &item))
            return malformed(err);
        if (item.encoding == AS_BYTES && item.number == ENTRY_KEY)
            key = item.body;
        if (item.encoding == AS_BYTES && item.number == ENTRY_VALUE)
            value = item.body;
    }
    if (!outline->visit || key.size != strlen("location") ||
        memcmp(key.at, "location", key.size) != 0)
        return STATUS_OK;
    if (value.size > LOCATION_LENGTH_MAX || memchr(value.at, '\0', value.size))
        return error_set(err, STATUS_INVALID_MODEL,
                         "an external data location has a NUL or more than %d bytes",
                         LOCATION_LENGTH_MAX);
    char location[LOCATION_LENGTH_MAX + 1];
    memcpy(location, value.at, value.size);
    location[value.size] = '\0';
    return outline->visit(outline->context, location, err);
}

static bool names_half(enum message kind, const struct item *item)
{
    bool is_type = (kind == IN_TENSOR && item->number == TENSOR_DATA_TYPE) ||
                   (kind == IN_TENSOR_TYPE && item->number == TENSOR_TYPE_ELEMENT);
    return is_type && (item->value == DTYPE_F16 || item->value == DTYPE_BF16);
}

static enum status walk(struct bytes rest, enum message kind, unsigned depth,
                        struct outline *outline, struct error *err)
{
    if (kind == IN_ENTRY)
        return read_entry(rest, outline, err);
    for (struct item item; rest.size;) {
        if (depth > DEPTH_MAX || !take_item(&rest, &item))
            return malformed(err);
        outline->has_half |= names_half(kind, &item);
        bool may_nest = item.encoding == AS_BYTES && item.number < COUNT_OF(inner[0]);
        enum message next = may_nest ? inner[kind][item.number] : IN_OTHER;
        if (next != IN_OTHER && walk(item.body, next, depth + 1, outline, err))
            return err->status;
    }
    return STATUS_OK;
}

enum status outline_read(int fd, struct outline *outline, struct error *err)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return error_from_errno(err, "examine the model");
    size_t size = (size_t)info.st_size;
    if (!size || !S_ISREG(info.st_mode))
        return malformed(err);
    /* The weights are stepped over, so their pages are never read. */
    void *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (file == MAP_FAILED)
        return error_from_errno(err, "read the model");
    enum status status = walk((struct bytes){file, size}, IN_MODEL, 0, outline, err);
    munmap(file, size);
    return status;
}
