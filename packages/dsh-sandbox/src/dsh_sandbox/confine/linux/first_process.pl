# The sandbox's first process: first_process.py without the proxy, in a language that starts five times
# faster. See there for the protocol. It loads no module, since each costs more than all the rest.
my ($variables_fd, $channel_fd, $ruleset_fd, $limits, $calls, @command) = @ARGV;
my ($prlimit, $exit_group) = split /,/, $calls;
open(my $listing, "<&=", $variables_fd) or die "variables: $!\n";
open(my $channel, "+<&=", $channel_fd) or die "channel: $!\n";
my %variables = map { split /=/, $_, 2 } split /\0/, do { local $/; <$listing> };
close $listing;

my $child = fork // die "fork: $!\n";
if ($child) {
    $0 = "init";  # Or `pgrep -f` would find every command here too.
    close $channel;
    1 until wait == $child;
    syscall($exit_group + 0, $? & 127 ? 128 + ($? & 127) : $? >> 8);  # Perl's own exit is slow.
    die "exit: $!\n";
}

if ($ruleset_fd >= 0) {
    syscall(446, $ruleset_fd + 0, 0) == 0 or die "Landlock: $!\n";
    open(my $ruleset, "<&=", $ruleset_fd) or die "ruleset: $!\n";
    close $ruleset;
}
for (split /,/, $limits) {
    my ($resource, $value) = split /=/;
    my $both = pack "QQ", $value, $value;
    syscall($prlimit + 0, 0, $resource + 0, $both, 0) == 0 or die "limit $resource: $!\n";
}
syswrite($channel, "?") and sysread($channel, my $answer, 1) or exit 125;
close $channel;

%ENV = %variables;
exec { $command[0] } @command;
my $missing = $! == 2;
print STDERR "$command[0]: $!\n";
exit($missing ? 127 : 126);
