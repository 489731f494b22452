//! Earlier contents of the files that myco wrote, for undo and rollback.
