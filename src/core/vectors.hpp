// Plain loops that the compiler turns into the processor's widest vectors.
#pragma once

namespace wiremill {

#ifdef __x86_64__
template <class Loop>
__attribute__((target("avx2,bmi2,lzcnt,fma,avx512f,avx512cd,avx512vl,avx512bw,avx512dq"),
               flatten)) auto with_avx512(const Loop& loop) {
  return loop();
}

template <class Loop>
__attribute__((target("avx2,bmi2,lzcnt,fma"), flatten)) auto with_avx2(const Loop& loop) {
  return loop();
}
#endif

/// Calls `loop`, which is compiled once for each instruction set together with all that it calls.
template <class Loop>
auto with_widest_vectors(const Loop& loop) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) return with_avx512(loop);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return with_avx2(loop);
#endif
  return loop();
}

}  // namespace wiremill
