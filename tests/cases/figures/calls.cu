// Each kernel's name says what it does to its stack or to shared memory.
extern __shared__ int tile[];

struct Shape { __device__ virtual int hit(int ray) const = 0; };
struct Ball : Shape { int size; __device__ int hit(int ray) const { return size * ray; } };
struct Group : Shape {
  Shape** parts;
  int count;
  __device__ int hit(int ray) const { int sum = 0; for (int i = 0; i < count; i++) sum += parts[i]->hit(ray); return sum; }
};

__device__ __noinline__ int odd(const int* p, int n);
__device__ __noinline__ int even(const int* p, int n) { return n ? odd(p, n - 1) * p[n] + odd(p, n / 2) : p[0]; }
__device__ __noinline__ int odd(const int* p, int n) { return n ? even(p, n - 1) * p[n] + even(p, n / 3) : p[1]; }
__device__ __noinline__ int from_tile(int i) { return tile[i]; }
__device__ __noinline__ int with_alloca(const int* p) {
  int* a = (int*)alloca(p[0]);
  for (int i = 0; i < p[1]; i++) a[i] = p[i];
  return a[p[2]];
}
__device__ __noinline__ int with_array(const int* p) {
  int a[40];
  for (int i = 0; i < 40; i++) a[i] = p[i];
  return a[p[50]];
}

extern "C" {
__global__ void alloca_in_callee(int* p) { p[0] = with_alloca(p); }
__global__ void array_in_callee(int* p) { p[0] = with_array(p); }
__global__ void divides_and_prints(double* p) { printf("%f", p[1] / p[2]); }
__global__ void makes_shapes(Shape** all) { all[0] = new Ball; all[1] = new Group; }
__global__ void mutual_recursion(int* p) { p[0] = even(p, p[1]); }
__global__ void plain(int* p) { p[0] = 1; }
__global__ void tile_in_callee(int* p) { p[0] = from_tile(p[1]); }
__global__ void virtual_recursion(Shape** all, int* p) { p[0] = all[1]->hit(p[1]); }
}
