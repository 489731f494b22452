//! The pool of hosts: finding, reaching and guarding them.
