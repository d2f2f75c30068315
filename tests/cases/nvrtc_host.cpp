// A user's own NVRTC program: `nvrtc_host SOURCE CUBIN OPTION...`, with the table that `export --as headers` wrote.
#include <nvrtc.h>

#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

#include "table.h"

int main(int argc, char** argv) {
  std::ifstream in(argv[1]);
  std::string source(std::istreambuf_iterator<char>(in), {});
  nvrtcProgram program;
  nvrtcCreateProgram(&program, source.c_str(), "/nowhere/k.cu", k_headers::count, k_headers::texts, k_headers::names);
  nvrtcResult result = nvrtcCompileProgram(program, argc - 3, argv + 3);
  size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  std::string log(size, 0);
  nvrtcGetProgramLog(program, &log[0]);
  std::cerr << log;
  if (result != NVRTC_SUCCESS) return 1;
  nvrtcGetCUBINSize(program, &size);
  std::string cubin(size, 0);
  nvrtcGetCUBIN(program, &cubin[0]);
  std::ofstream(argv[2], std::ios::binary) << cubin;
}
