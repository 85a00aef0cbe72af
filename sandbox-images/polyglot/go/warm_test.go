// Testing this file puts the packages that solutions commonly use into the build cache.
package warm

import (
	_ "bufio"
	_ "cmp"
	_ "container/heap"
	_ "container/list"
	_ "crypto/rand"
	_ "encoding/json"
	_ "log"
	_ "maps"
	_ "math/big"
	_ "math/rand"
	_ "regexp"
	_ "slices"
	"testing"
)

func TestNothing(t *testing.T) {}
