"""The event table, kinematics, frames, cuts and selections."""
