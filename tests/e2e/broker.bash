# A private system bus at DBUS_SYSTEM_BUS_ADDRESS, with the shipped policy. It needs the harness.

# The rules before the include are the defaults of a system bus.
start_broker() {
    cat >broker.conf <<END
<busconfig>
  <listen>$DBUS_SYSTEM_BUS_ADDRESS</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow user="*"/>
    <deny own="*"/>
    <deny send_type="method_call"/>
    <allow send_type="signal"/>
    <allow send_requested_reply="true" send_type="method_return"/>
    <allow send_requested_reply="true" send_type="error"/>
    <allow receive_sender="*"/>
    <allow send_destination="org.freedesktop.DBus"/>
  </policy>
  <include>$CHECKOUT/units/org.nigh.Agent1.conf</include>
</busconfig>
END
    background dbus-daemon --nofork --nosyslog --config-file broker.conf
    # shellcheck disable=SC2034 # For the tests.
    BROKER=$CHILD
    eventually busctl list >/dev/null
}
