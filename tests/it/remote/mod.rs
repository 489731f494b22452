//! Hosts through a real ssh and sshd.
