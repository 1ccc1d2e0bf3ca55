// Each 32 invocations take 4 by 8 places in Z order. Neighbours then read the same quads in pairs, which workgroup
// memory serves twice as fast.
let x = (local & 1u) + ((local >> 1u) & 2u) + ((local >> 2u) & 4u) + (local >> 5u) % $eights * 8u;
let y = ((local >> 1u) & 1u) + ((local >> 2u) & 2u) + (local >> 5u) / $eights * 4u;
