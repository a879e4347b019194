// Each work-group adds up a weighted slice of `values`.

#define GROUP 16

float weigh(uint value, float4 weights) {
  return weights.x * sqrt((float)value) + weights.y;
}

__attribute__((reqd_work_group_size(GROUP, 1, 1), vec_type_hint(float4)))
kernel void group_sum(global const uint* restrict values, constant float4* weights,
                      local float* partial, global volatile float* sums, const uint count) {
  size_t item = get_global_id(0), lane = get_local_id(0);
  partial[lane] = item < count ? weigh(values[item], *weights) : 0;
  for (size_t step = GROUP / 2; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < step) partial[lane] += partial[lane + step];
  }
  if (lane == 0) sums[get_group_id(0)] = partial[0];
}
