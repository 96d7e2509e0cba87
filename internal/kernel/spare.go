package kernel

import (
	"math/bits"
	"sync"
	"unsafe"
)

// Arrays that grow with a query's groups are lent, and given back for the next query. New memory must be faulted in,
// cleared and brought into the cache, which takes longer than grouping a few hundred thousand rows in it.
// Their elements must hold no pointers, and have a size that is a power of two.

// Arrays of these sizes in bytes, as powers of two, are kept until the collector finds them idle.
const leastSpare, mostSpare = 13, 26

var spares [mostSpare + 1]sync.Pool

// slack follows each lent array, so that a table of a power of two slots can have a few more.
const slack = 64

// Borrow returns n elements with any contents, and perhaps room for more.
func Borrow[T any](n int) []T {
	size := int(unsafe.Sizeof(*new(T)))
	class := bits.Len(uint(max(n*size-slack, 1) - 1))
	if class < leastSpare || class > mostSpare {
		return Table[T](n)
	}
	start, _ := spares[class].Get().(*byte)
	if start == nil {
		start = &Table[byte](1<<class + slack)[0]
	}
	return unsafe.Slice((*T)(unsafe.Pointer(start)), (1<<class+slack)/size)[:n]
}

// GiveBack takes an array that nothing refers to any longer.
func GiveBack[T any](s []T) {
	bytes := cap(s)*int(unsafe.Sizeof(*new(T))) - slack
	if class := bits.Len(uint(bytes)) - 1; class >= leastSpare && class <= mostSpare && bytes == 1<<class {
		spares[class].Put((*byte)(unsafe.Pointer(unsafe.SliceData(s))))
	}
}

// Enlarge returns s with room for n more elements, of any contents. If it has to move s, it gives the old array back.
func Enlarge[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	larger := Borrow[T](max(len(s)+n, 3*len(s)/2, min(2*len(s), 1<<10)))[:len(s)]
	copy(larger, s)
	GiveBack(s)
	return larger
}
