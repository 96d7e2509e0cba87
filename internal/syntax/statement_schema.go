package syntax

// CreateWorkspace is CREATE WORKSPACE or CREATE SCHEMA.
type CreateWorkspace struct {
	Command
	IfNotExists bool
	Name        Name
	With        []Setting
}

// Show lists the objects of one kind.
type Show struct {
	Command
	Workspace Name // Absent for all.
}

func init() {
	define((*parser).createWorkspace, "CREATE WORKSPACE", "CREATE SCHEMA")
	define((*parser).show, "SHOW WORKSPACES")
}

func (p *parser) ifNotExists() bool { return p.accept("IF", "NOT", "EXISTS") }

// with parses WITH and its settings, if they are there.
func (p *parser) with() []Setting {
	if !p.accept("WITH") {
		return nil
	}
	return p.settings()
}

func (p *parser) createWorkspace(c Command) *CreateWorkspace {
	return &CreateWorkspace{Command: c, IfNotExists: p.ifNotExists(), Name: p.name("a workspace"), With: p.with()}
}

func (p *parser) show(c Command) *Show { return &Show{Command: c} }
