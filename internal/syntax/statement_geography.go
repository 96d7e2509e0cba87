package syntax

func init() {
	DefineIndex("GEOGRAPHY")
	DefineIndex("IP")
}
