load ranks

@test "a rank whose call has returned owes its peers nothing, over shared memory" {
    for layout in 4 0,1,0,2; do
        ranks "$layout" departure after_messages after_a_crowded_exchange
    done
}

@test "a rank whose call has returned owes its peers nothing, over TCP" {
    UCX_TLS=tcp,self ranks 0,1,2 departure after_messages after_a_crowded_exchange after_collectives
}
