#include "spank/run/meeting_file.h"

#include "spank/base/record.h"

#include <dirent.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define NAME_PREFIX ".ddp-run."

enum { CLOCK_SKEW = 60 }; /* seconds between a node and the file server */

static const struct field address_fields[] = {
    {TEXT(invitation, named_address)}, {TEXT(invitation, address)}, {0}};
static const struct field complaint_fields[] = {{TEXT(problem, text)}, {0}};

static const char *home(void)
{
    const char *folder = getenv("HOME");
    if (folder && *folder)
        return folder;
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_dir : "";
}

bool meeting_file_locate(struct meeting_file *file, const char *folder, const char *step,
                         struct problem *problem)
{
    const char *cluster = getenv("SLURM_CLUSTER_NAME"), *restarts = getenv("SLURM_RESTART_COUNT");
    char name[NAME_MAX] = "";
    text_append(name, sizeof name, NAME_PREFIX "%.100s.%s.%.10s", cluster ? cluster : "", step,
                restarts ? restarts : "0");
    for (char *c = name; (c = strchr(c, '/'));)
        *c = '_';
    /* Shells leave the tilde of --meeting-dir=~/DIR alone. */
    bool in_home = !folder || strcmp(folder, "~") == 0 || text_starts_with(folder, "~/");
    text_copy(file->folder, sizeof file->folder, in_home ? home() : "");
    if (folder)
        text_append(file->folder, sizeof file->folder, "%s", folder + in_home);
    folder = file->folder;
    if (strlen(folder) + 1 + strlen(name) >= sizeof file->path)
        return fail(problem, "the meeting folder's name is too long");
    *file->path = '\0';
    text_append(file->path, sizeof file->path, "%s/%s", folder, name);
    return access(folder, R_OK | W_OK | X_OK) == 0 ||
           fail(problem,
                "cannot meet in '%s': %m. Give --meeting-dir a folder that all nodes share",
                folder);
}

/* Reads a regular file of this user's, and returns when it was last written, or 0. */
static time_t load(int folder, const char *path, struct invitation *invitation)
{
    char text[2 * LINE_SIZE] = "";
    struct stat status;
    int fd = openat(folder, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return 0;
    bool ours = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == getuid() &&
                !(status.st_mode & S_IWOTH) && read(fd, text, sizeof text - 1) >= 0;
    close(fd);
    if (!invitation_parse(text, invitation))
        *invitation = (struct invitation){0};
    return ours ? status.st_mtime : 0;
}

static bool has_expired(time_t written, const struct invitation *invitation)
{
    return time(NULL) > written + invitation->ticket.timeout + CLOCK_SKEW;
}

static void sweep(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct invitation old;
        time_t written = text_starts_with(entry->d_name, NAME_PREFIX)
                             ? load(dirfd(folder), entry->d_name, &old)
                             : 0;
        if (written && has_expired(written, &old))
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
}

static bool write_line(const char *path, int flags, const char *line)
{
    int fd = open(path, flags | O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    bool written = dprintf(fd, "%s\n", line) > 0;
    return close(fd) == 0 && written;
}

bool meeting_file_create(const struct meeting_file *file, const struct invitation *invitation,
                         struct problem *problem)
{
    char line[2 * LINE_SIZE] = "";
    record_write(address_fields, invitation, line, LINE_SIZE);
    ticket_write(&invitation->ticket, strchr(line, '\0'));
    sweep(file->folder);
    unlink(file->path);
    return write_line(file->path, O_CREAT | O_EXCL, line) ||
           fail(problem, "cannot write %s: %m", file->path);
}

bool meeting_file_read(const struct meeting_file *file, struct invitation *invitation)
{
    /* Opening the folder makes NFS forget that the file was not there. */
    int folder = open(file->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    time_t written = load(folder, basename(file->path), invitation);
    close(folder);
    return written && invitation->ticket.port;
}

void meeting_file_complain(const struct meeting_file *file, const struct problem *complaint)
{
    char line[LINE_SIZE] = "";
    record_write(complaint_fields, complaint, line, sizeof line);
    write_line(file->path, O_APPEND, line);
}

bool invitation_parse(const char *text, struct invitation *invitation)
{
    const char *second_line = strchr(text, '\n');
    *invitation = (struct invitation){0};
    if (!second_line || !record_read(address_fields, invitation, &text) ||
        !ticket_read(text, &invitation->ticket))
        return false;
    second_line++;
    record_read(complaint_fields, &invitation->complaint, &second_line);
    return true;
}
