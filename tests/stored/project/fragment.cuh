// Compiles only inside parent.cu.
__global__ void fragment(char* x) {
  __shared__ volatile char bytes[SIZE];
  bytes[x[0]] = 1;
}
