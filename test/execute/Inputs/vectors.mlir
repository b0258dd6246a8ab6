#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#nm = affine_map<(m, n, k) -> (n, m)>

memref.global "private" @table : memref<3x4xi32> = dense<[[1, 2, 3, 4], [5, -6, 7, 8], [9, 10, 11, 12]]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %pad = arith.constant -1 : i32
  %m = memref.get_global @table : memref<3x4xi32>
  %a = vector.transfer_read %m[%c1, %c2], %pad : memref<3x4xi32>, vector<2x3xi32>
  vector.print %a : vector<2x3xi32>
  %mask = vector.create_mask %c2, %c1 : vector<3x2xi1>
  %b = vector.mask %mask {
    vector.transfer_read %m[%c0, %c1], %pad {permutation_map = affine_map<(i, j) -> (j, i)>}
        : memref<3x4xi32>, vector<2x3xi32>
  } : vector<3x2xi1> -> vector<2x3xi32>
  vector.print %b : vector<2x3xi32>
  %same = vector.transfer_read %m[%c1, %c1], %pad
      {in_bounds = [true, true], permutation_map = affine_map<(i, j) -> (0, i)>} : memref<3x4xi32>, vector<2x2xi32>
  %product = vector.contract {indexing_maps = [#mk, #nk, #nm], iterator_types = ["parallel", "parallel", "reduction"]}
      %a, %b, %same : vector<2x3xi32>, vector<2x3xi32> into vector<2x2xi32>
  vector.print %product : vector<2x2xi32>
  vector.transfer_write %product, %m[%c2, %c0] : vector<2x2xi32>, memref<3x4xi32>
  %row = vector.load %m[%c2, %c0] : memref<3x4xi32>, vector<4xi32>
  vector.print %row : vector<4xi32>
  %first = vector.extract %same[%c1] : vector<2xi32> from vector<2x2xi32>
  %sums = vector.multi_reduction <add>, %a, %first [1] : vector<2x3xi32> to vector<2xi32>
  %outer = vector.outerproduct %sums, %first, %product {kind = #vector.kind<maxsi>} : vector<2xi32>, vector<2xi32>
  %turned = vector.transpose %outer, [1, 0] : vector<2x2xi32> to vector<2x2xi32>
  %placed = vector.insert_strided_slice %turned, %a {offsets = [0, 1], strides = [1, 1]}
      : vector<2x2xi32> into vector<2x3xi32>
  vector.print %placed : vector<2x3xi32>
  %lanes = arith.constant dense<[true, false, true, true]> : vector<4xi1>
  %least = vector.mask %lanes { vector.reduction <minui>, %row : vector<4xi32> into i32 } : vector<4xi1> -> i32
  %with = vector.insert %least, %row[1] : i32 into vector<4xi32>
  %shuffled = vector.shuffle %with, %sums [5, 1, 0, 4] : vector<4xi32>, vector<2xi32>
  %even, %odd = vector.deinterleave %shuffled : vector<4xi32> -> vector<2xi32>
  %woven = vector.interleave %odd, %even : vector<2xi32> -> vector<4xi32>
  %halves = vector.bitcast %woven : vector<4xi32> to vector<8xi16>
  vector.print %halves : vector<8xi16>
  %offsets = arith.constant dense<[3, 99, 6, 0]> : vector<4xi32>
  %gathered = vector.gather %m[%c0, %c1] [%offsets], %lanes, %row
      : memref<3x4xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.print %gathered : vector<4xi32>
  vector.compressstore %m[%c0, %c1], %lanes, %gathered : memref<3x4xi32>, vector<4xi1>, vector<4xi32>
  vector.scatter %m[%c1, %c0] [%offsets], %lanes, %woven : memref<3x4xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32>
  %expanded = vector.expandload %m[%c0, %c0], %lanes, %row
      : memref<3x4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.maskedstore %m[%c2, %c0], %lanes, %expanded : memref<3x4xi32>, vector<4xi1>, vector<4xi32>
  %all = vector.transfer_read %m[%c0, %c0], %pad : memref<3x4xi32>, vector<3x4xi32>
  vector.print %all : vector<3x4xi32>
  %corner = vector.extract_strided_slice %all {offsets = [1, 1], sizes = [2, 2], strides = [1, 1]}
      : vector<3x4xi32> to vector<2x2xi32>
  %flat = vector.shape_cast %corner : vector<2x2xi32> to vector<4xi32>
  %floats = arith.sitofp %flat : vector<4xi32> to vector<4xf32>
  %fused = vector.fma %floats, %floats, %floats : vector<4xf32>
  vector.print %fused : vector<4xf32>
  %steps = vector.step : vector<3xindex>
  vector.print %steps : vector<3xindex>
  vector.print str "done\n"
  return
}
