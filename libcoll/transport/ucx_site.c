/* No public call of UCX tells a value that was set from a default. */
#include "libcoll/transport/ucx_site.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucs/type/status.h>

static bool file_sets(const char *folder, const char *below, const char *variable)
{
    char path[PATH_MAX], line[1024], name[128];
    if (!folder || snprintf(path, sizeof path, "%s%s/ucx.conf", folder, below) >= PATH_MAX)
        return false;
    FILE *file = fopen(path, "re");
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file))
        found = sscanf(line, " %127[A-Z0-9_]", name) == 1 && strcmp(name, variable) == 0;
    if (file)
        fclose(file);
    return found;
}

static bool installation_sets(const char *variable)
{
    Dl_info library;
    char path[PATH_MAX];
    if (!dladdr(ucs_status_string(UCS_OK), &library))
        return false;
    snprintf(path, sizeof path, "%s", library.dli_fname);
    const char *folder = dirname(path);
    bool of_system = strncmp(folder, "/usr/lib", 8) == 0 || strncmp(folder, "/lib", 4) == 0;
    return (of_system && file_sets("/etc/ucx", "", variable)) ||
           file_sets(folder, "/../etc", variable) || file_sets(folder, "/../etc/ucx", variable);
}

bool ucx_site_sets(const char *name)
{
    char variable[128];
    snprintf(variable, sizeof variable, "UCX_%s", name);
    return getenv(variable) || installation_sets(variable) ||
           file_sets(getenv("HOME"), "", variable) ||
           file_sets(getenv("UCX_CONFIG_DIR"), "", variable) || file_sets(".", "", variable);
}
