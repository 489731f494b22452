//! A throw-away home, project, model server and remotes around the binary.
