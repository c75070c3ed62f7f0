//! Simulates incidents, and scores how well a guard protects callers from them.

pub mod chart;
pub mod dependency;
pub mod generator;
pub mod guard;
pub mod incident;
pub mod models;
pub mod named;
pub mod player;
pub mod table;
