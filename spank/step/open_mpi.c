#include "spank/step/open_mpi.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define PARAMETER "btl_tcp_if_exclude"
#define SITE_FILE "/openmpi-mca-params.conf"

static const char usual_folders[] = "/etc:/etc/openmpi:/usr/local/etc:/etc/openmpi-x86_64:"
                                    "/etc/openmpi-aarch64:/opt/amazon/openmpi/etc:"
                                    "/opt/amazon/openmpi5/etc:/opt/hpcx/ompi/etc";

/* Variables that list paths, and what leads from each path to a file of parameters. */
static const struct {
    const char *name, *to_file;
} places[] = {
    {"OMPI_MCA_mca_base_param_files", ""}, {"OMPI_MCA_mca_param_files", ""},
    {"HOME", "/.openmpi/mca-params.conf"}, {"OPAL_SYSCONFDIR", SITE_FILE},
    {"MPI_SYSCONFIG", SITE_FILE},          {"OPAL_PREFIX", "/etc" SITE_FILE},
    {"PATH", "/../etc" SITE_FILE},         {"LD_LIBRARY_PATH", "/../etc" SITE_FILE},
};

static bool file_excludes(const char *path)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    bool found = false;
    for (char line[1024]; !found && fgets(line, sizeof line, file);) {
        line[strcspn(line, "#")] = '\0';
        found = strstr(line, PARAMETER) != NULL;
    }
    fclose(file);
    return found;
}

static bool any_excludes(const char *list, const char *to_file)
{
    while (list && *list) {
        char path[PATH_MAX] = "";
        size_t length = strcspn(list, ":,");
        text_append(path, sizeof path, "%.*s%s", (int)length, list, to_file);
        if (file_excludes(path))
            return true;
        list += length + (list[length] != '\0');
    }
    return false;
}

bool open_mpi_has_exclusions(const struct environment *environment)
{
    bool found = environment_get(environment, "OMPI_MCA_" PARAMETER) ||
                 any_excludes(usual_folders, SITE_FILE);
    for (size_t i = 0; i < COUNT_OF(places) && !found; i++)
        found = any_excludes(environment_get(environment, places[i].name), places[i].to_file);
    return found;
}
