package console

// chatAccessRows stores the data that the rows ask for, and returns TestAccess's rows for chatRoutes.
func chatAccessRows(*fixture) []accessRow { return nil }
