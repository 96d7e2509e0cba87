package kernel

func supported() Level { return Portable }
