# Programs that follow the released manual still work.
../shared/released.sh 48ae37c
