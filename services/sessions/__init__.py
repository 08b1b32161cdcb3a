"""What sessions of every kind share: states, events, answers, lists and the webhook."""
