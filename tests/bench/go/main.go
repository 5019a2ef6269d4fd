// The runner for franz-go's cooperative sticky balancer; ../runner.py has the protocol.
//
// The timed span is subscription bytes to assignment bytes. The balancer gets each partition's
// leader's rack, as under kgo.BalanceRacks, from a map that is built outside that span.
package main

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"log"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type assignment map[string]map[string][]int32

// A topic in a group file is a count, or a list of each partition's replicas' racks, the leader's first.
type topic struct {
	size        int32
	leaderRacks []string
}

func (t *topic) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		return json.Unmarshal(text, &t.size)
	}
	var partitions [][1]string
	err := json.Unmarshal(text, &partitions)
	t.size = int32(len(partitions))
	for _, replicas := range partitions {
		t.leaderRacks = append(t.leaderRacks, replicas[0])
	}
	return err
}

// What the client knows of the topics when it leads.
type cluster struct {
	sizes       map[string]int32
	leaderRacks map[string][]string
}

type group struct {
	Topics  map[string]topic
	Members []struct {
		ID     string
		Rack   *string
		Topics []string
	}
}

type request struct {
	Generation int32
	Owned      assignment
	Seconds    float64
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func (g *group) subscriptions(round request) []kmsg.JoinGroupResponseMember {
	var members []kmsg.JoinGroupResponseMember
	for _, member := range g.Members {
		owned, present := round.Owned[member.ID]
		if !present {
			continue
		}
		metadata := kmsg.ConsumerMemberMetadata{Version: 3, Topics: member.Topics, Rack: member.Rack, Generation: -1}
		for _, topic := range slices.Sorted(maps.Keys(owned)) {
			metadata.Generation = round.Generation
			metadata.OwnedPartitions = append(metadata.OwnedPartitions,
				kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: owned[topic]})
		}
		metadata.UserData = binary.BigEndian.AppendUint32(nil, uint32(metadata.Generation))
		members = append(members,
			kmsg.JoinGroupResponseMember{MemberID: member.ID, ProtocolMetadata: metadata.AppendTo(nil)})
	}
	return members
}

// The client sets the racks on a balancer in fields that it does not export. If a release renames one, this panics.
func setField(balancer kgo.GroupMemberBalancer, name string, value any) {
	field := reflect.ValueOf(balancer).Elem().FieldByName(name)
	reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Set(reflect.ValueOf(value))
}

func lead(members []kmsg.JoinGroupResponseMember, topics cluster) ([]kmsg.SyncGroupRequestGroupAssignment, float64) {
	start := time.Now()
	balancer, _, err := kgo.CooperativeStickyBalancer().MemberBalancer(members)
	check(err)
	if len(topics.leaderRacks) > 0 {
		setField(balancer, "partitionRacks", topics.leaderRacks)
		setField(balancer, "balanceRacks", true)
	}
	plan, err := balancer.(kgo.GroupMemberBalancerOrError).BalanceOrError(topics.sizes)
	check(err)
	encoded := plan.IntoSyncAssignment()
	return encoded, time.Since(start).Seconds() * 1000
}

func medianMs(members []kmsg.JoinGroupResponseMember, topics cluster, seconds float64) float64 {
	var times []float64
	for start := time.Now(); len(times) < 3 || time.Since(start).Seconds() < seconds; {
		_, ms := lead(members, topics)
		times = append(times, ms)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func main() {
	text, err := os.ReadFile(os.Args[2])
	check(err)
	var g group
	check(json.Unmarshal(text, &g))
	topics := cluster{map[string]int32{}, map[string][]string{}}
	for name, topic := range g.Topics {
		topics.sizes[name] = topic.size
		if topic.leaderRacks != nil {
			topics.leaderRacks[name] = topic.leaderRacks
		}
	}

	requests, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var members []kmsg.JoinGroupResponseMember
	for {
		var next request
		if err = requests.Decode(&next); err == io.EOF {
			return
		}
		check(err)
		if next.Owned == nil {
			medianMs(members, topics, next.Seconds)
			check(answers.Encode(map[string]float64{"ms": medianMs(members, topics, next.Seconds)}))
			continue
		}
		members = g.subscriptions(next)
		check(answers.Encode(struct{}{}))
		encoded, ms := lead(members, topics)
		check(answers.Encode(map[string]float64{"ms": ms, "load_ms": 0}))
		result := assignment{}
		for _, member := range encoded {
			result[member.MemberID], err = kgo.ParseConsumerSyncAssignment(member.MemberAssignment)
			check(err)
		}
		check(answers.Encode(result))
	}
}
