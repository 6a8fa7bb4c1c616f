#include "spank/base/ports.h"
#include "spank/step/site.h"
#include "tests/fuzz/ddp_fuzz.h"

static void fuzz_lines(int count, char **lines)
{
    struct site site;
    struct problem problem;
    if (site_parse(&site, count, lines, &problem))
        assert(site.port_low >= PORT_LOWEST && site.port_low + PORT_BLOCK - 1 <= site.port_high &&
               site.port_high <= PORT_HIGHEST && site.timeout > 0);
}
