package kernel

// Float is the element of a stored vector.
type Float interface{ float32 | float64 }

// The measures of two vectors work in 64 bits and add in one fixed order, so every level, and either type of x, gives
// the same result to the last bit. q must be as long as x.

// Dot returns the sum of the products of x and q.
func Dot[T Float](x []T, q []float64) float64 {
	sum, _ := measure(dot, x, q)
	return sum
}

// DotAndSquares returns [Dot], and the sum of the squares of x.
func DotAndSquares[T Float](x []T, q []float64) (sum, squares float64) { return measure(cosine, x, q) }

// SquaredDistance returns the sum of the squared differences of x and q.
func SquaredDistance[T Float](x []T, q []float64) float64 {
	sum, _ := measure(distance, x, q)
	return sum
}

const (
	dot = iota
	cosine
	distance

	lanes = 16 // Partial sums.
)

var (
	measures32 = [...][3]func([]float32, []float64) (float64, float64){
		AVX2:   {dot32AVX2, cosine32AVX2, distance32AVX2},
		AVX512: {dot32AVX512, cosine32AVX512, distance32AVX512},
	}
	measures64 = [...][3]func([]float64, []float64) (float64, float64){
		AVX2:   {dot64AVX2, cosine64AVX2, distance64AVX2},
		AVX512: {dot64AVX512, cosine64AVX512, distance64AVX512},
	}
)

func measure[T Float](kind int, x []T, q []float64) (sum, squares float64) {
	q = prefix(q, len(x))
	n := len(x) &^ (lanes - 1)
	if narrow, ok := any(x).([]float32); n > 0 && level > Portable && ok {
		sum, squares = measures32[level][kind](narrow[:n], q)
	} else if n > 0 && level > Portable {
		sum, squares = measures64[level][kind](any(x).([]float64)[:n], q)
	} else if n > 0 {
		sum, squares = measureLanes(kind, x[:n], q)
	}
	for i := n; i < len(x); i++ {
		term, square := terms(kind, float64(x[i]), q[i])
		sum, squares = sum+term, squares+square
	}
	return sum, squares
}

// terms rounds its products, which keeps the compiler from fusing them with the additions.
func terms(kind int, x, q float64) (term, square float64) {
	if kind == distance {
		return float64((x - q) * (x - q)), 0
	}
	return float64(x * q), float64(x * x)
}

func measureLanes[T Float](kind int, x []T, q []float64) (sum, squares float64) {
	var sums, squared [lanes]float64
	for i, v := range x {
		term, square := terms(kind, float64(v), q[i])
		sums[i%lanes] += term
		squared[i%lanes] += square
	}
	for half := lanes / 2; half > 0; half /= 2 {
		for i := range half {
			sums[i] += sums[i+half]
			squared[i] += squared[i+half]
		}
	}
	return sums[0], squared[0]
}

// CodeBlock divides the length of every quantized vector.
const CodeBlock = 64

func wholeBlocks(n int) int {
	if n%CodeBlock != 0 {
		panic("kernel: a quantized vector is not whole blocks")
	}
	return n
}

// DotBytes sets dst[i] to the dot product, modulo 1<<32, of q and row i of codes.
func DotBytes(dst []int32, codes []int8, q []int16) {
	codes = prefix(codes, len(dst)*wholeBlocks(len(q)))
	switch level {
	case AVX512:
		dotBytesAVX512(dst, codes, q)
	case AVX2:
		dotBytesAVX2(dst, codes, q)
	default:
		for row := range dst {
			var sum int32
			for i, code := range codes[row*len(q):][:len(q)] {
				sum += int32(code) * int32(q[i])
			}
			dst[row] = sum
		}
	}
}

// DotNibbles is [DotBytes] for unsigned codes of four bits. The low halves of a block's bytes hold its first half.
func DotNibbles(dst []int32, codes []uint8, q []int8) {
	const half = CodeBlock / 2
	codes = prefix(codes, len(dst)*wholeBlocks(len(q))/2)
	if level >= AVX2 {
		dotNibblesAVX2(dst, codes, q)
		return
	}
	for row := range dst {
		var sum int32
		for rest := q; len(rest) > 0; rest, codes = rest[CodeBlock:], codes[half:] {
			for i, code := range codes[:half] {
				sum += int32(code&15)*int32(rest[i]) + int32(code>>4)*int32(rest[half+i])
			}
		}
		dst[row] = sum
	}
}
