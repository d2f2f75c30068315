constexpr int SIZE = 48;
#include "fragment.cuh"
