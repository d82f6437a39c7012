#include "optimizer/io/sniff.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "optimizer/base/status.h"

#define MAGIC(offset, bytes) offset, bytes, sizeof(bytes) - 1

static const struct {
    size_t offset;
    const char *bytes;
    size_t size;
    const char *verdict;
} signatures[] = {
    {MAGIC(0, LFS_POINTER_START), "a Git LFS pointer; fetch the model with `git lfs pull`"},
    {MAGIC(0, "PK\3\4"),
     "a zip archive; unpack it first, or export it to ONNX if it is a PyTorch checkpoint"},
    {MAGIC(0, "\x80\2"), "a Python pickle, such as a PyTorch checkpoint; export it to ONNX first"},
    {MAGIC(0, "\x80\3"), "a Python pickle, such as a PyTorch checkpoint; export it to ONNX first"},
    {MAGIC(0, "\x80\4"), "a Python pickle, such as a PyTorch checkpoint; export it to ONNX first"},
    {MAGIC(0, "\x80\5"), "a Python pickle, such as a PyTorch checkpoint; export it to ONNX first"},
    {MAGIC(4, "\0\0\0\0{"),
     "a safetensors file, which has weights but no graph; export to ONNX first"},
    {MAGIC(0, "GGUF"), "a GGUF file"},
    {MAGIC(0, "\x89HDF"), "an HDF5 file, such as a Keras model; export it to ONNX first"},
    {MAGIC(4, "TFL3"), "a TensorFlow Lite model"},
    {MAGIC(4, "ORTM"), "in ONNX Runtime's own .ort format; send the .onnx that it was made from"},
    {MAGIC(0, "\x1f\x8b"), "compressed with gzip; unpack it first"},
    {MAGIC(0, "\x28\xb5\x2f\xfd"), "compressed with Zstandard; unpack it first"},
    {MAGIC(257, "ustar"), "a tar archive; unpack it first"},
    {MAGIC(0, "BZh"), "compressed with bzip2; unpack it first"},
    {MAGIC(0, "\3757zXZ"), "compressed with xz; unpack it first"},
    {MAGIC(0, "\x04\x22\x4d\x18"), "compressed with LZ4; unpack it first"},
    {MAGIC(0, "7z\xbc\xaf"), "a 7-Zip archive; unpack it first"},
    {MAGIC(0, "Rar!"), "a RAR archive; unpack it first"},
    {MAGIC(0, "PK\5\6"), "an empty zip archive"},
    {MAGIC(0, "\0\5\x16\7"), "macOS's attributes of a file; take the one without ._ in its name"},
    {MAGIC(0, "\x93NUMPY"), "a NumPy array"},
};

static bool is_text(const uint8_t *head, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (head[i] < ' ' && !isspace(head[i]))
            return false;
    return true;
}

static const char *kind_of_text(const uint8_t *head, size_t size)
{
    char text[SNIFF_BYTES + 1] = {0};
    memcpy(text, head, size);
    const char *start = text + strspn(text, "\xef\xbb\xbf \t\r\n");
    if (strcasestr(text, "<html") || strcasestr(text, "<!doctype html"))
        return "an HTML page; the download probably saved an error or a login page";
    if (strstr(text, "ir_version"))
        return "ONNX in text form; save it in the binary form";
    if (*start == '{' || *start == '[')
        return "JSON text";
    return *start == '<' ? "XML or HTML text" : "plain text";
}

const char *sniff_foreign_file(const uint8_t *head, size_t size)
{
    if (!size)
        return "empty";
    /* Nearly every model starts with its IR version, whose tag is no printable character. */
    if (head[0] == 0x08 && (size < 9 || head[8] != '{'))
        if (size < 8 || memcmp(head + 4, "ORTM", 4) != 0)
            return NULL;
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (size >= signatures[i].offset + signatures[i].size &&
            !memcmp(head + signatures[i].offset, signatures[i].bytes, signatures[i].size))
            return signatures[i].verdict;
    return is_text(head, size) ? kind_of_text(head, size) : NULL;
}
