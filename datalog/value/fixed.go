package value

// FixedPoint is the number n / 10^places, such as a count of microseconds read as seconds.
func FixedPoint(n int64, places uint8) Value { return short(n, -int32(places)) }
