#include "server/cli/old_folder.h"

#include <stdlib.h>

#include "server/cli/folder_input.h"

static enum status check_members(const char *path, const struct members *old,
                                 const struct members *source, bool *holds_source,
                                 struct error *err)
{
    for (const struct member *member = old->items; member < old->items + old->count; member++) {
        const struct member *own = members_find(source, member->file.path);
        if (member->is_model && own) {
            *holds_source |= files_are_one(&member->file, &own->file);
            continue;
        }
        bool is_data = !member->is_model && !member_is_kept(member);
        if (is_data || path_names_folder(member->file.path) ||
            (own && files_are_equal(&member->file, &own->file)))
            continue;
        return error_set(err, STATUS_IO,
                         "will not replace %.200s, since its %.200s %s; remove that, or choose "
                         "another folder",
                         path, member->file.path,
                         own ? "differs from the source's" : "would be lost");
    }
    return STATUS_OK;
}

enum status old_folder_check(const char *path, const struct members *source, uint64_t most_files,
                             bool *holds_source, struct error *err)
{
    *holds_source = false;
    if (!path_is_folder(path))
        return STATUS_OK;
    struct job old;
    job_init(&old);
    struct members members = {0};
    struct folder_input input = {.root = path, .most_files = most_files};
    bool has_failed = folder_input_open(&input, &old.data, err) ||
                      members_list(&old, &members, err) ||
                      check_members(path, &members, source, holds_source, err);
    free(members.items);
    job_fini(&old);
    return has_failed ? err->status : STATUS_OK;
}
