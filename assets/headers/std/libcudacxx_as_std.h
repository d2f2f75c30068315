// Lets `std::` find whatever of libcu++ has been included.
#pragma once
#include <nvcc_prelude.h>

namespace std {
using namespace ::cuda::std;
}
