/* Preloaded, it answers as OpenBLAS does on a processor that it does not know. */
#include <stdlib.h>

const char *openblas_get_corename(void);

const char *openblas_get_corename(void)
{
    const char *chosen = getenv("OPENBLAS_CORETYPE");
    return chosen ? chosen : "Prescott";
}
