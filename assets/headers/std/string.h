#include <nvcc_prelude.h>
