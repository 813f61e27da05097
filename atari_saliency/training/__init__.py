"""Double DQN and the recurrent actor-critic, with one resumable loop for both."""
