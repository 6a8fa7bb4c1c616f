# `make deps-GROUP` installs a group of contrib/deps/packages. Plain builds never depend on it.
deps-%: FORCE
	@contrib/deps/install $*
