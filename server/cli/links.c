#include "server/cli/links.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/base/system.h"

#define LINKS_MAX 40 /* As many as Linux follows. */

bool path_beside(const char *path, const char *name, char joined[PATH_MAX])
{
    int folder_length = name[0] == '/' ? 0 : (int)(path_file_name(path) - path);
    return snprintf(joined, PATH_MAX, "%.*s%s", folder_length, path, name) < PATH_MAX;
}

static bool same_inode(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static bool stat_folder(const char *path, struct stat *info)
{
    char folder[PATH_MAX];
    return path_beside(path, ".", folder) && stat(folder, info) == 0;
}

static bool same_folder(const char *path, const char *other)
{
    struct stat one;
    struct stat two;
    return stat_folder(path, &one) && stat_folder(other, &two) && same_inode(&one, &two);
}

bool path_same_entry(const char *path, const char *other)
{
    if (strcmp(path_file_name(path), path_file_name(other)) == 0)
        return same_folder(path, other);
    /* Where case does not count, one entry has several spellings. */
    struct stat one;
    struct stat two;
    return lstat(path, &one) == 0 && lstat(other, &two) == 0 && same_inode(&one, &two) &&
           one.st_nlink == 1;
}

struct walk {
    char path[PATH_MAX];
    int links;
};

static struct walk walk_start(const char *path)
{
    struct walk walk = {0};
    snprintf(walk.path, sizeof walk.path, "%s", path);
    return walk;
}

/* Follows one link. False if there is none. */
static bool walk_on(struct walk *walk)
{
    char target[PATH_MAX] = {0};
    struct walk next = {.links = walk->links + 1};
    if (next.links > LINKS_MAX || readlink(walk->path, target, sizeof target - 1) < 0 ||
        !path_beside(walk->path, target, next.path))
        return false;
    *walk = next;
    return true;
}

bool path_leads_through(const char *path, const char *entry)
{
    struct walk walk = walk_start(path);
    do {
        if (path_same_entry(walk.path, entry))
            return true;
    } while (walk_on(&walk));
    return false;
}

int path_descriptor(const char *path)
{
    struct walk walk = walk_start(path);
    do {
        const char *name = path_file_name(walk.path);
        char *end;
        long number = strtol(name, &end, 10);
        if (*name && !*end && number >= 0 && number <= INT_MAX &&
            same_folder(walk.path, DESCRIPTOR_FOLDER))
            return (int)number;
    } while (walk_on(&walk));
    return -1;
}
