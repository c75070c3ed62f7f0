//! Redis Cluster and Sentinel, and the loss of the primary that holds the records.

use crate::support::{Command, Fleet, LONG, RECORD, Server, free_port, until};
use std::collections::HashMap;

const QUICK_SYNC: [&str; 2] = ["--repl-diskless-sync-delay", "0"];

fn info_says(server: &Server, command: &[&str], text: &str) -> bool {
    // A server that is promoted hangs up on its clients.
    server.try_run::<String>(command).is_ok_and(|info| info.contains(text))
}

fn until_in_sync(standby: &Server) {
    until("the standby is in sync", || info_says(standby, &["INFO"], "master_link_status:up"));
}

fn replication_offset(server: &Server) -> u64 {
    server.run::<redis::InfoDict>(&["INFO"]).get("master_repl_offset").unwrap()
}

/// An outage is shared before `fail_primary`, and its end and the next outage are shared after it.
fn sharing_survives(fleet: &mut Fleet, standby: &Server, fail_primary: impl Fn(&mut Server)) {
    fleet.begin_outage();
    let written = replication_offset(&fleet.server);
    until("the standby has the record", || replication_offset(standby) >= written);
    fail_primary(&mut fleet.server);
    until("the standby takes over", || info_says(standby, &["INFO"], "role:master"));
    fleet[2].ask(&Command::Close);
    fleet.until_all("closed");
    fleet.begin_outage();
    assert!(standby.is_open(RECORD));
}

/// Gives the node, and the port of its cluster bus.
fn cluster_node() -> (Server, String) {
    let bus = free_port().to_string();
    let arguments =
        format!("--cluster-enabled yes --cluster-port {bus} --cluster-node-timeout 2000");
    (Server::start(&arguments.split(' ').chain(QUICK_SYNC).collect::<Vec<_>>()), bus)
}

fn cluster_fails_over(fail_primary: impl Fn(&mut Server)) {
    let nodes = [(); 4].map(|()| cluster_node());
    let slot: u16 = nodes[0].0.run(&["CLUSTER", "KEYSLOT", RECORD]);
    let ranges = [(slot, slot), (0, slot - 1), (slot + 1, 16383)];
    for (epoch, ((node, _), (first, last))) in (1..).zip(nodes.iter().zip(ranges)) {
        let [epoch, first, last] = [epoch, first, last].map(|number: u16| number.to_string());
        node.run::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &epoch]);
        node.run::<()>(&["CLUSTER", "ADDSLOTSRANGE", &first, &last]);
    }
    for (index, (node, _)) in nodes.iter().enumerate() {
        for (other, bus) in &nodes[..index] {
            node.run::<()>(&["CLUSTER", "MEET", "127.0.0.1", &other.port.to_string(), bus]);
        }
    }
    let [owner, second, third, standby] = nodes.map(|(node, _)| node);
    let owner_id: String = owner.run(&["CLUSTER", "MYID"]);
    until("the standby knows the owner", || info_says(&standby, &["CLUSTER", "NODES"], &owner_id));
    standby.run::<()>(&["CLUSTER", "REPLICATE", &owner_id]);
    until_in_sync(&standby);
    until("the cluster agrees", || {
        [&owner, &second, &third].iter().all(|node| {
            info_says(node, &["CLUSTER", "INFO"], "cluster_state:ok")
                && info_says(node, &["CLUSTER", "NODES"], &format!("slave {owner_id}"))
        })
    });

    // The first two replicas are told only of the node that will fail.
    let mut fleet = Fleet::on(owner, LONG);
    fleet.grow(2);
    fleet.config.url = format!("redis://127.0.0.1:{},127.0.0.1:{}", free_port(), second.port);
    fleet.grow(1);
    sharing_survives(&mut fleet, &standby, fail_primary);
}

#[test]
#[ignore = "needs redis-server"]
fn a_cluster_replaces_a_killed_primary() {
    cluster_fails_over(Server::kill);
}

#[test]
#[ignore = "needs redis-server"]
fn a_cluster_replaces_a_frozen_primary() {
    cluster_fails_over(|primary| primary.signal("STOP"));
}

fn sentinel_fails_over(fail_primary: impl Fn(&mut Server)) {
    let primary = Server::start(&QUICK_SYNC);
    let standby = Server::start(&["--replicaof", "127.0.0.1", &primary.port.to_string()]);
    until_in_sync(&standby);
    let mut sentinel = Server::absent();
    sentinel.config = format!(
        "sentinel monitor shop 127.0.0.1 {} 1\n\
         sentinel down-after-milliseconds shop 2000\n\
         sentinel failover-timeout shop 5000\n",
        primary.port
    );
    sentinel.start_with(&["--sentinel"]);
    until("the sentinel knows the standby", || {
        let known: Vec<HashMap<String, String>> = sentinel.run(&["SENTINEL", "REPLICAS", "shop"]);
        known.iter().any(|standby| standby["master-link-status"] == "ok")
    });

    let mut fleet = Fleet::on(primary, LONG);
    let (dead, live) = (free_port(), sentinel.port);
    fleet.config.url = format!("redis+sentinel://127.0.0.1:{dead},127.0.0.1:{live}/shop");
    fleet.grow(3);
    sharing_survives(&mut fleet, &standby, fail_primary);
}

#[test]
#[ignore = "needs redis-server"]
fn sentinel_replaces_a_killed_primary() {
    sentinel_fails_over(Server::kill);
}

#[test]
#[ignore = "needs redis-server"]
fn sentinel_replaces_a_frozen_primary() {
    sentinel_fails_over(|primary| primary.signal("STOP"));
}
