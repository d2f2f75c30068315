// Needs relocatable code and the device runtime.
extern "C" __global__ void child(int* out) { out[threadIdx.x] = 7; }
extern "C" __global__ void parent(int* out) { child<<<1, 32>>>(out); }
