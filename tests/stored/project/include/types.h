struct alignas(16) Span {
  const float* data;
  int step;
};
struct TensorMap;
